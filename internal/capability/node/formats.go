package node

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/node/join"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// joinScripts says when a script of node-manager's has changed, and nothing of what is in it.
var joinScripts = binding.Binding[joinScript]{
	Name: "join-scripts", Kind: kube.Secret, Namespace: nodemanager.Namespace, If: platform.Platform.HasNodeManager,
	Labels: &metav1.LabelSelector{MatchLabels: nodemanager.Labels}, Reads: binding.Reads{binding.Version},
	Filter: func(object *unstructured.Unstructured) (joinScript, bool) {
		group, isScript := nodemanager.GroupOf(object.GetName())
		return joinScript{NodeGroup: group, ResourceVersion: object.GetResourceVersion()}, isScript
	},
}

type joinScript struct{ NodeGroup, ResourceVersion string }

// renderForKubeadm gives each group's request its format and its content.
func renderForKubeadm(p *capability.Pass, requests []credential.Request, groups []nodeGroup, endpoint cluster.Endpoint) {
	byToken := discoverable(endpoint, watch.Cluster(p.Input).Info)
	signatures := &bootstrap.Signatures{Anonymous: p.API.Anonymous()}
	signed := func(ctx context.Context, token secret.Value) bool {
		if !byToken {
			return false
		}
		// In doubt, file discovery works.
		has, _ := signatures.Has(ctx, token)
		return has
	}
	shared := naming.Digest(endpoint.Digest(), fmt.Sprint(byToken))
	nodes := make(map[record.Source]join.Node, len(groups))
	for _, group := range groups {
		nodes[group.Source] = group.Node
	}
	for i := range requests {
		req := &requests[i]
		if byToken {
			req.Issuer = checkingDiscovery{req.Issuer, p.API, signatures}
		}
		req.Format = join.Format{Endpoint: endpoint, Node: nodes[req.Source], Signed: signed}
		req.Content = naming.Digest(shared, nodes[req.Source].String())
	}
}

// renderForNodeManager does the same with node-manager's scripts. The content
// leaves out node-manager's own token, so that its rotation causes none here.
func renderForNodeManager(ctx context.Context, p *capability.Pass, requests []credential.Request, endpoint cluster.Endpoint) {
	readChangedScripts(ctx, p, requests)
	shared := endpoint.Digest()
	for i := range requests {
		req := &requests[i]
		req.Content = naming.Digest(shared, req.Upstream.Digest)
		req.Format = join.Format{Endpoint: endpoint, Script: func(ctx context.Context, token secret.Value) ([]byte, error) {
			script, err := readScript(ctx, p.API, req.Source.Name)
			if err == nil && script.Digest != req.Upstream.Digest {
				// The record would describe a script that was not published.
				err = errors.New("node-manager's script for the group has just changed, and will be read again")
			}
			return script.With(token), err
		}}
		if req.Upstream == (record.Upstream{}) {
			req.Holds.Add(rotation.NoContent, reason.Pending.Because("node-manager's script for the group has not been read yet"))
		}
	}
}

// readChangedScripts leaves a request with its record's reading if it gets no other.
func readChangedScripts(ctx context.Context, p *capability.Pass, requests []credential.Request) {
	versions := map[string]string{}
	for _, script := range joinScripts.All(p.Input) {
		versions[script.NodeGroup] = script.ResourceVersion
	}
	var jobs []batch.Job
	for i := range requests {
		req := &requests[i]
		if req.Stops.First() != nil {
			continue
		}
		req.Upstream = p.View.Record(req.ID).Upstream
		if req.Upstream != (record.Upstream{}) && req.Upstream.ResourceVersion == versions[req.Source.Name] {
			continue
		}
		jobs = append(jobs, batch.Job{Do: func(ctx context.Context) {
			if script, err := readScript(ctx, p.API, req.Source.Name); err == nil {
				req.Upstream = script.Upstream
			} else {
				p.Log.Warn("could not read a join script, and will try again", "source", req.Source.String(), "error", err)
			}
		}})
	}
	batch.Brief.Run(ctx, p.Log, jobs)
}
