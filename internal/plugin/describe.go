package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/report/event"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

type description struct {
	Source      record.Source                 `json:"source"`
	Identity    string                        `json:"identity,omitempty"`
	Rights      []string                      `json:"rights"`
	Logins      []string                      `json:"logins,omitempty"`
	EndsAt      time.Time                     `json:"endsAt,omitzero"`
	Target      *capability.TargetDescription `json:"target,omitempty"`
	Credentials []described                   `json:"credentials"`
	Events      []happening                   `json:"events"`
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
			events, err := event.List(ctx, s.API, cmp.Or(source.Namespace, metav1.NamespaceDefault), client.MatchingFields{"involvedObject.uid": string(source.UID)})
			if apierrors.IsForbidden(err) {
				s.progress("Warning: the Events are left out: %v", err)
			} else if err != nil {
				return err
			}
			view := describe(source, items, platform.Of(s.Home))
			for _, found := range events {
				view.Events = append(view.Events, happening{found.LastTimestamp.UTC(), found.Reason, found.Message})
			}
			return show(s.Out, s.ignoreWide(output), view, view.print)
		}),
	}
	output.addTo(cmd)
	return cmd
}

func describe(source inventory.Source, items []inventory.Item, on platform.Platform) description {
	claims, _ := satoken.ReadClaims(items[0].Token())
	words := source.Capability.Describe(source.Object, claims, on)
	view := description{Source: source.Source, Identity: cmp.Or(words.Identity, claims.Subject), Rights: words.Rights, Target: words.Target}
	view.Logins, view.EndsAt = source.Logins, source.EndsAt()
	for _, item := range items {
		view.Credentials = append(view.Credentials, described{item, liveTokens(item)})
	}
	return view
}

func liveTokens(item inventory.Item) (tokens []string) {
	if item.Logins() {
		return nil
	}
	for _, token := range item.Record.Tokens {
		if item.Now.Before(token.ExpiresAt) {
			tokens = append(tokens, token.ID+", until "+stamp(token.ExpiresAt))
		}
	}
	unsure := []reason.Reason{inventory.Unknown, reason.RevokeFailed, reason.TargetAbandoned, reason.LedgerLost}
	if slices.Contains(unsure, item.State) && len(tokens) == 0 && item.Record.State.LiveUntil.IsZero() {
		return []string{"not known"}
	}
	// Kubernetes keeps no list of ServiceAccount tokens.
	if last := cmp.Or(item.Record.State.LiveUntil, item.ExpiresAt); len(item.Record.Tokens) == 0 && item.Now.Before(last) {
		tokens = append(tokens, "each that was issued since the last revocation, the last until "+stamp(last))
	}
	return tokens
}

func (d description) print(t *table) {
	t.field("Source:", inventory.Argument(d.Source))
	t.field("Identity:", d.Identity)
	t.field("Rights:", d.Rights...)
	t.field("Access ends:", stamp(d.EndsAt))
	if d.Target != nil {
		t.field("Target:", d.Target.Server)
	}
	if d.Target != nil && d.Target.SurvivesOutage != "" {
		t.field("Renewer:", fmt.Sprintf("survives an outage of %s, with the %s that the target granted", d.Target.SurvivesOutage, d.Target.RenewerLifetime),
			"expires at "+stamp(d.Target.RenewerExpiresAt)+" unless it is renewed")
	}
	for _, c := range d.Credentials {
		t.row(plain)
		if c.Logins() {
			d.printLogins(t, c.Item)
			continue
		}
		t.field("Secret:", c.Secret.String())
		t.row(colourOf(c.Item), "State:", string(c.State))
		t.field("Cause and cure:", c.Message)
		if !c.IsZero() {
			t.field("Issued:", fmt.Sprintf("%s (%s)", stamp(c.IssuedAt), c.IssuedBecause))
			t.field("Renews in:", renewsIn(c.Item))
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

func (d description) printLogins(t *table, item inventory.Item) {
	t.field("Logins:", d.Logins...)
	t.row(colourOf(item), "State:", string(item.State))
	t.field("Cause and cure:", item.Message)
	if last := item.LastLogin; last != nil {
		t.field("Last login:", fmt.Sprintf("%s, by %q of %s, with the token ID %s", stamp(last.At.Time), last.Subject, last.Issuer, last.TokenID))
	}
}
