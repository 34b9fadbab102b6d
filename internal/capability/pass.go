package capability

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/admission"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/report/metrics"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/source"
)

// Pass is one run of a capability's hook.
type Pass struct {
	*binding.Input
	// View has the time, the Events, and the snapshots of the capability's credentials.
	View *credential.View
	// Ledgers are by their source's mark.
	Ledgers map[string]record.Ledger

	descriptor Descriptor
	gate       admission.Gate
	safety     account.Safety
	// latest is the last reading of the clock.
	latest time.Time
}

func (d Descriptor) newPass(ctx context.Context, in *binding.Input) (*Pass, error) {
	view, err := watch.Credentials(ctx, in, d.Store(in.Namespace))
	if err != nil {
		return nil, err
	}
	p := &Pass{Input: in, View: view, Ledgers: watch.LedgersByMark(in, d.Name), descriptor: d, latest: view.Now}
	if d.Tokens != nil && d.Guard != nil {
		p.gate = d.Guard.Gate(ctx, in.API, watch.Guard(*d.Guard).Enforcement().One(in))
	}
	if d.MakesAccounts() {
		p.safety = watch.AccountSafety(in, view.Now)
	}
	return p, nil
}

// Refresh starts another pass within this one, with snapshots from now.
func (p *Pass) Refresh(ctx context.Context) (*Pass, error) {
	in, err := p.Input.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	fresh, err := p.descriptor.newPass(ctx, in)
	if err == nil {
		p.latest = fresh.latest
	}
	return fresh, err
}

// Desires yields each source, oldest first, with what it asks for under the settings in force.
func Desires[T source.Any](p *Pass, sources []T) iter.Seq2[T, rotation.Desired] {
	return source.Desires(sources, p.descriptor.Lifetimes(p.Settings), p.Settings.MaxPerNamespace)
}

// ID identifies the credential of a source that has only one.
func (p *Pass) ID(of record.Source) record.ID {
	return p.descriptor.ID(of, p.descriptor.Secret(of, p.Namespace))
}

// Admit adds what keeps a source from having rights. It also returns the digest
// of the spec if that may be served, and without which a Plan adds nothing.
func (p *Pass) Admit(of record.Source, candidate admission.Candidate, desired rotation.Desired) (rotation.Desired, string) {
	admitted := candidate.Spec
	if p.descriptor.Guard != nil {
		var refusal *reason.Problem
		admitted, refusal = p.gate.Admit(candidate, p.Ledgers[of.String()].Admitted)
		desired.Holds.Add(rotation.NotAdmitted, refusal)
	}
	desired.Holds.Add(rotation.NoAccountNamespace, p.safety.Hold)
	desired.Stops.Add(rotation.Unsafe, p.safety.Stop)
	// Settings that are not in force might have had the capability off.
	if p.safety.Hold != nil || p.Settings.Problem != nil || desired.Holds.Is(rotation.OverQuota) {
		admitted = ""
	}
	return desired, admitted
}

// ReconcileAccounts carries out the plans, and removes all that was made for any other source.
func (p *Pass) ReconcileAccounts(ctx context.Context, plans []account.Plan) account.Results {
	name := p.descriptor.Name
	exists := func(ctx context.Context, of record.Source) (bool, error) {
		object, err := p.descriptor.Sources.Find(ctx, p.Input, of.Namespace, of.Name)
		return object != nil, err
	}
	var sweeps []batch.Job
	if anchors, used := p.anchors(); used {
		sweeps = anchors.Sweep(p.View, watch.Anchors(name).All(p.Input))
	}
	seen := account.Snapshot{Ledgers: p.Ledgers, Labelled: watch.Made(p.Input, name, p.descriptor.MadeKinds())}
	return account.NewLocal(p.View, seen, p.Platform, p.descriptor.Accounts, exists).Reconcile(ctx, plans, sweeps...)
}

// Issuer makes the tokens of an account that ReconcileAccounts has made.
func (p *Pass) Issuer(of account.ID) credential.Issuer {
	if anchors, used := p.anchors(); used {
		return anchors.Issuer(of)
	}
	return satoken.Issuer{API: p.API, Account: of}
}

func (p *Pass) anchors() (anchors satoken.Anchors, used bool) {
	return satoken.Anchors{API: p.API, Namespace: p.AccountNamespace}, p.descriptor.MakesAccounts() && p.AccountsApart()
}

// NewRun returns the run that serves the capability's requests.
func (p *Pass) NewRun(options ...credential.Option) *credential.Run {
	if anchors, used := p.anchors(); used {
		options = append([]credential.Option{credential.WithRevoke(anchors.Revoke)}, options...)
	}
	return credential.NewRun(p.View, p.wanted, options...)
}

func (p *Pass) wanted(ctx context.Context, id record.ID) (bool, error) {
	object, err := p.descriptor.Sources.Find(ctx, p.Input, id.Source.Namespace, id.Source.Name)
	if object == nil {
		return false, err
	}
	same := func(asked record.ID) bool { return asked.RecordName() == id.RecordName() }
	return slices.ContainsFunc(p.descriptor.Credentials(object, p.Namespace), same), nil
}

func (p *Pass) report(statuses credential.Statuses) {
	gauges := p.Succeeded(p.latest)
	for _, s := range statuses {
		secret := s.Secret.String()
		if s.Logins() {
			secret = ""
		}
		gauges.SetCredential(metrics.Credential{
			Capability: p.View.Label, Source: s.Source.Reference(), Secret: secret,
			Ready: s.Ready, Problem: s.Problem, RenewAt: s.RenewAt, ExpiresAt: s.ExpiresAt,
		})
	}
}
