package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/bootstrap"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

type description struct {
	Source      record.Source `json:"source"`
	Identity    string        `json:"identity,omitempty"`
	Rights      []string      `json:"rights"`
	Target      *target       `json:"target,omitempty"`
	Credentials []described   `json:"credentials"`
	Events      []happening   `json:"events"`
}

type target struct {
	Server string `json:"server"`
	// RenewerLifetime is what the target granted. An outage is survived if it is shorter than
	// SurvivesOutage, whenever it begins, or if it is over by RenewerExpiresAt.
	RenewerLifetime  string    `json:"renewerLifetime,omitempty"`
	SurvivesOutage   string    `json:"survivesOutage,omitempty"`
	RenewerExpiresAt time.Time `json:"renewerExpiresAt,omitzero"`
}

type described struct {
	inventory.Item
	LiveTokens []string `json:"liveTokens"`
}

type happening struct {
	At      time.Time `json:"at"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

func (s *session) describe() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:               "describe KIND/NAME",
		Short:             "Show a source's identity, rights, live tokens and Events, and the cure for its problem",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: s.completeSources,
		RunE: s.run(func(ctx context.Context, args []string) error {
			source, items, err := s.inspect(ctx, args...)
			if err != nil {
				return err
			}
			events, err := s.Events(ctx, cmp.Or(source.Namespace, metav1.NamespaceDefault), client.MatchingFields{"involvedObject.uid": string(source.UID)})
			if apierrors.IsForbidden(err) {
				s.progress("Warning: the Events are left out: %v", err)
			} else if err != nil {
				return err
			}
			view := describe(source, items, platform.Of(s.Home))
			for _, event := range events {
				view.Events = append(view.Events, happening{event.LastTimestamp.UTC(), event.Reason, event.Message})
			}
			return show(s.Out, s.narrow(output), view, view.print)
		}),
	}
	output.addTo(cmd)
	return cmd
}

func describe(source inventory.Source, items []inventory.Item, on platform.Platform) description {
	claims, _ := satoken.ReadClaims(items[0].Token())
	view := description{Source: source.Source, Identity: cmp.Or(source.Access().Status.Account, claims.Subject)}
	switch source.Kind {
	case kube.NodeGroup.Kind:
		groups := bootstrap.Groups(source.Name, nil)
		view.Rights = []string{"request a kubelet's certificate", "read what kubeadm join reads"}
		if on.NodeManager {
			groups = append(groups, nodemanager.JoinGroup)
			view.Rights = append(view.Rights, "all else that node-manager's own tokens may, such as read every group's bootstrap bundle")
		}
		view.Identity = "the groups " + strings.Join(groups, ", ") + ", and nodeTokens.extraGroups"
	case kube.WorkloadGroup.Kind:
		view.Rights = []string{"none in the API server"}
		for _, audience := range claims.Audiences {
			view.Rights = append(view.Rights, "prove that identity to "+audience)
		}
	case access.Guarded.Kind:
		view.Rights, view.Target = grantsOf(source), targetOf(source.Access().Status.Target)
	default:
		view.Rights = []string{"create ClusterRegistrations in " + source.Namespace, "read the answers to the clusters that it has admitted"}
	}
	for _, item := range items {
		view.Credentials = append(view.Credentials, described{item, liveTokens(item)})
	}
	return view
}

func grantsOf(source inventory.Source) (rights []string) {
	spec := source.Access().Spec
	for _, grant := range spec.Grants {
		right := access.Role(grant).String() + " in the whole cluster"
		if grant.Namespace != "" {
			right = fmt.Sprintf("%s in namespace %s", access.Role(grant), grant.Namespace)
		}
		if spec.Target != nil {
			right += ", at the target in Secret " + access.KubeconfigPlace(*spec.Target).String()
		}
		rights = append(rights, right)
	}
	return rights
}

func targetOf(status *v1alpha1.TargetStatus) *target {
	if status == nil {
		return nil
	}
	view := &target{Server: cmp.Or(status.Server, "not reached yet")}
	if r := status.Renewer; r != nil && r.IssuedAt != nil && r.RenewAt != nil && r.ExpiresAt != nil {
		view.RenewerLifetime, view.RenewerExpiresAt = duration.Format(r.ExpiresAt.Sub(r.IssuedAt.Time)), r.ExpiresAt.UTC()
		view.SurvivesOutage = duration.Format(r.ExpiresAt.Sub(r.RenewAt.Time).Truncate(time.Minute))
	}
	return view
}

func liveTokens(item inventory.Item) (tokens []string) {
	for _, token := range item.Anchor.Tokens {
		if item.Now.Before(token.ExpiresAt) {
			tokens = append(tokens, token.ID+", until "+stamp(token.ExpiresAt))
		}
	}
	unsure := []reason.Reason{inventory.Unknown, reason.RevokeFailed, reason.TargetAbandoned, reason.LedgerLost}
	if slices.Contains(unsure, item.State) && len(tokens) == 0 && item.Anchor.State.LiveUntil.IsZero() {
		return []string{"not known"}
	}
	// Kubernetes keeps no list of ServiceAccount tokens.
	if last := cmp.Or(item.Anchor.State.LiveUntil, item.ExpiresAt); len(item.Anchor.Tokens) == 0 && item.Now.Before(last) {
		tokens = append(tokens, "each that was issued since the last revocation, the last until "+stamp(last))
	}
	return tokens
}

func (d description) print(t *table) {
	t.field("Source:", inventory.Argument(d.Source))
	t.field("Identity:", d.Identity)
	t.field("Rights:", d.Rights...)
	if d.Target != nil {
		t.field("Target:", d.Target.Server)
	}
	if d.Target != nil && d.Target.SurvivesOutage != "" {
		t.field("Renewer:", fmt.Sprintf("survives an outage of %s, with the %s that the target granted", d.Target.SurvivesOutage, d.Target.RenewerLifetime),
			"expires at "+stamp(d.Target.RenewerExpiresAt)+" unless it is renewed")
	}
	for _, c := range d.Credentials {
		t.row(plain)
		t.field("Secret:", c.Secret.String())
		t.row(colourOf(c.Item), "State:", string(c.State))
		t.field("Cause and cure:", c.Message)
		if !c.IsZero() {
			t.field("Issued:", fmt.Sprintf("%s (%s)", stamp(c.IssuedAt), c.IssuedBecause))
			t.field("Renews in:", until(c.RenewAt, c.Now))
		}
		if len(c.LiveTokens) == 0 {
			c.LiveTokens = []string{"none"}
		}
		t.field("Live tokens:", c.LiveTokens...)
	}
	if len(d.Events) > 0 {
		t.row(plain)
	}
	var events []string
	for _, event := range d.Events {
		events = append(events, fmt.Sprintf("%s  %s: %s", stamp(event.At), event.Reason, event.Message))
	}
	t.field("Events:", events...)
}
