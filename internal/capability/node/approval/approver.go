package approval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// Holder is what is known of the token with which requests were made.
type Holder struct {
	// Group is the NodeGroup that is told of denials. It has no name if none is known.
	Group record.Source
	// Refusal, if set, is why all of the token's requests are denied.
	Refusal *reason.Problem
}

// Approver is one pass over the pending requests.
type Approver struct {
	API    kube.API
	Events event.Recorder
	// Mode says what becomes of a live token's requests. Only NewNodesOnly approves any.
	Mode settings.Approval
	// Trace finds out live whose a token is, by the ID and the groups in one of its requests.
	Trace func(ctx context.Context, id string, groups []string) (Holder, error)
}

// entry is a request with its token, which is traced once in a pass.
type entry struct {
	*CSR
	holder func() (Holder, error)
}

// Serve decides on as many requests as one run has time for, with the tokens
// taking turns. It lists them live, because a snapshot could lack the approval of a moment ago.
func (a Approver) Serve(ctx context.Context) error {
	requests, claims, err := List(ctx, a.API, a.Events.Now)
	if err != nil {
		return err
	}
	var jobs []batch.Job
	// The requests for one name are one job, so that no two are approved at once.
	byNode := map[string][]entry{}
	for _, q := range queues(requests, a.Events.Now) {
		first := slices.Concat(q.waiting, q.excess)[0]
		holder := sync.OnceValues(func() (Holder, error) { return a.Trace(ctx, tokenOf(first), first.Spec.Groups) })
		for _, request := range q.waiting {
			node, _ := NodeName(request.Spec)
			byNode[node] = append(byNode[node], entry{request, holder})
		}
		jobs = append(jobs, a.shed(q.excess, holder)...)
	}
	for node, rivals := range byNode {
		slices.SortStableFunc(rivals, func(a, b entry) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
		jobs = append(jobs, batch.Job{Priority: batch.Change, Tenant: rivals[0].Spec.Username, Do: func(ctx context.Context) {
			a.warn(a.decide(ctx, rivals, node, claims[node]))
		}})
	}
	batch.Main.Run(ctx, a.Events.Log, jobs)
	return nil
}

func tokenOf(request *CSR) string {
	return strings.TrimPrefix(request.Spec.Username, bootstrap.UserPrefix)
}

// decide ends at the first failure, because an approval that timed out may have landed.
func (a Approver) decide(ctx context.Context, rivals []entry, node, claimedBy string) error {
	claims := Claims{node: claimedBy}
	for _, e := range rivals {
		holder, err := e.holder()
		var verdict reason.Note
		if err == nil {
			verdict, err = a.verdict(ctx, e.CSR, holder, claims)
		}
		if err == nil && verdict.Reason != "" {
			err = a.write(ctx, e.CSR, verdict)
		}
		switch {
		case err != nil:
			return fmt.Errorf("request %s: %w", e.Name, err)
		case verdict.Reason == "":
			a.Events.Log.Debug("skipped: another approver decides", "request", e.Name, "approval", a.Mode)
		case verdict.Reason == reason.NewNode:
			claims[node] = e.Name
			a.Events.Log.Info("approved a certificate request: "+verdict.Message, "request", e.Name, "user", e.Spec.Username)
		default:
			a.report(ctx, holder, verdict.Reason.Note("request %s of token %s was denied: %s", e.Name, tokenOf(e.CSR), verdict.Message))
		}
	}
	return nil
}

// verdict is zero for a request that is left to other approvers.
func (a Approver) verdict(ctx context.Context, request *CSR, holder Holder, claims Claims) (reason.Note, error) {
	if holder.Refusal != nil {
		return holder.Refusal.Note(), nil //nolint:nilerr // A refusal is a verdict.
	}
	if a.Mode != settings.NewNodesOnly {
		return reason.Note{}, nil
	}
	return claims.Decide(request, func(name string) (bool, error) {
		found, err := kube.Find[corev1.Node](ctx, a.API, "", name)
		return found != nil, err
	})
}

// shed denies a flood's excess after all other work, and reports that once.
// It revokes nothing, because a whole group shares the token.
func (a Approver) shed(excess []*CSR, trace func() (Holder, error)) (jobs []batch.Job) {
	verdict := reason.TooManyRequests.Note("a token may make %d requests in %s, and have as many waiting. "+
		"Join again later, or revoke the group's tokens if these are not your machines", maxPerToken, duration.Format(floodWindow))
	var reported sync.Once
	for _, request := range excess {
		jobs = append(jobs, batch.Job{Priority: batch.Check, Tenant: request.Spec.Username, Do: func(ctx context.Context) {
			holder, err := trace()
			if a.Mode == settings.Always && (err != nil || holder.Refusal == nil) {
				return
			}
			if err := a.write(ctx, request, verdict); err != nil {
				a.warn(err)
				return
			}
			reported.Do(func() {
				a.Events.Log.Warn("a flood's excess is being denied", "user", request.Spec.Username, "requests", len(excess))
				if holder.Group.Name != "" {
					a.Events.EmitOnce(ctx, holder.Group.Reference(), verdict.Reason.Because("requests of token %s were denied: %s", tokenOf(request), verdict.Message))
				}
			})
		}})
	}
	return jobs
}

// write uses the hook's own client, because the patch collector makes one request at a time.
func (a Approver) write(ctx context.Context, request *CSR, verdict reason.Note) error {
	// The version keeps this from overwriting a decision made meanwhile.
	patch := client.MergeFromWithOptions(request, client.MergeFromWithOptimisticLock{})
	decided := request.DeepCopy()
	if node, err := NodeName(request.Spec); err == nil {
		metav1.SetMetaDataLabel(&decided.ObjectMeta, LabelNode, naming.Label(node))
	}
	decided.Status.Conditions = append(decided.Status.Conditions, condition(verdict, a.Events.Now))
	return a.API.SubResource("approval").Patch(ctx, decided, patch)
}

func (a Approver) report(ctx context.Context, holder Holder, denial reason.Note) {
	if holder.Group.Name == "" {
		a.Events.Log.Warn(denial.Message, "reason", denial.Reason)
		return
	}
	a.Events.Emit(ctx, holder.Group.Reference(), denial)
}

func (a Approver) warn(err error) {
	if client.IgnoreNotFound(err) != nil && !kube.Stale(err) {
		a.Events.Log.Warn("could not decide on a certificate request, and will try again", "error", err)
	}
}
