package access

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// argoOutputs has the remote accesses too, so that one hook sees every entry that Argo CD gets from Latchkey.
var argoOutputs = binding.Binding[[]argoOutput]{
	Name: "argocd-outputs", Kind: Local.Kind, Reads: Local.Reads, Limit: Local.Limit, Filter: filterArgoOutputs,
}

type argoOutput struct {
	Source record.Source
	// Output has only the place and the server.
	Output v1alpha1.Output
	// Target is what External stands for, if that is not this cluster.
	Target string
}

func filterArgoOutputs(whole *unstructured.Unstructured) (outputs []argoOutput, keep bool) {
	object := ObjectOf(whole)
	var target string
	if object.Status.Target != nil {
		target = object.Status.Target.Server
	}
	if object.Deleting || (object.Spec.Target != nil && target == "") {
		return nil, false
	}
	for _, output := range object.Spec.Outputs {
		if output.Format == v1alpha1.FormatArgoCD && accepted(object.Status, output) {
			kept := v1alpha1.Output{Namespace: output.Namespace, LocalOutput: v1alpha1.LocalOutput{Name: output.Name, Server: output.Server}}
			outputs = append(outputs, argoOutput{Source: object.Source, Output: kept, Target: target})
		}
	}
	return outputs, len(outputs) > 0
}

// accepted reports whether a Secret at the output's place would be what the output says. It need have no valid token.
func accepted(status v1alpha1.ClusterAccessStatus, output v1alpha1.Output) bool {
	return slices.ContainsFunc(status.Outputs, func(shown v1alpha1.OutputStatus) bool {
		refused := shown.Reason == string(reason.SecretConflict) || shown.Reason == string(reason.InvalidSpec)
		return !refused && Place(output) == record.Place{Namespace: shown.Namespace, Name: shown.Name}
	})
}

// argoEntry is how Argo CD tells clusters apart.
type argoEntry struct{ namespace, server string }

func (o argoOutput) entry(local Address) (entry argoEntry, known bool) {
	var resolved string
	switch server := Server(o.Output); {
	case server == v1alpha1.ServerInCluster:
		resolved = cluster.InClusterURL
	case isURL(server):
		resolved, _ = cluster.ParseURL(server)
	default:
		here, _, _ := local(v1alpha1.ServerExternal)
		resolved = cmp.Or(o.Target, here.Server)
	}
	return argoEntry{string(o.Output.Namespace), strings.TrimRight(argoServer(o.Output, resolved), "/")}, resolved != ""
}

// reportDuplicates warns of each published output that has another's entry. It changes no credential.
func reportDuplicates(p *capability.Pass, local Address) (jobs []batch.Job) {
	if Lifetimes(p.Settings).Disabled != nil {
		return nil
	}
	byEntry := map[argoEntry][]argoOutput{}
	for _, output := range slices.Concat(argoOutputs.All(p.Input)...) {
		_, published := p.View.Published[Place(output.Output)]
		if entry, known := output.entry(local); known && published {
			byEntry[entry] = append(byEntry[entry], output)
		}
	}
	for entry, outputs := range byEntry {
		// The messages must be the same on every run.
		slices.SortFunc(outputs, func(a, b argoOutput) int { return cmp.Compare(a.Output.Name, b.Output.Name) })
		for _, output := range outputs {
			other := slices.IndexFunc(outputs, func(o argoOutput) bool { return o.Output.Name != output.Output.Name })
			if other < 0 {
				continue
			}
			about, problem := output.Source.Reference(), reason.DuplicateServer.Because(
				"Secret %s has the server %s, as %s does, so Argo CD uses only one of them: end the server of one with a query, such as ?name=apps",
				Place(output.Output), entry.server, Place(outputs[other].Output))
			if !p.View.Events.Reported(about, problem) {
				jobs = append(jobs, batch.Job{Priority: batch.Check, Do: func(ctx context.Context) { p.View.Events.EmitOnce(ctx, about, problem) }})
			}
		}
	}
	return jobs
}
