// Package purge revokes and removes all that Latchkey issued, while Latchkey is stopped.
// It does what the hooks would if every source were deleted, and so removes only what they would.
package purge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/account"
	"github.com/latchkey-dev/latchkey/internal/engine/batch"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/report/event"
)

// Remains are the records, ledgers, accounts, RBAC and tokens that exist.
type Remains struct {
	reader  inventory.Reader
	records map[record.Place]*record.Stored
	ledgers []record.Ledger
	// objects are found without their records and ledgers, which may be lost.
	objects []client.Object
}

// Find reads what there is to remove.
func Find(ctx context.Context, r inventory.Reader) (Remains, error) {
	records, recordsErr := r.Records(ctx, "")
	ledgers, ledgersErr := account.ListLedgers(ctx, r.API, r.Home)
	found := Remains{reader: r, records: records, ledgers: ledgers}
	if err := cmp.Or(recordsErr, ledgersErr); err != nil {
		return found, err
	}
	for _, d := range r.Capabilities.WithTokens() {
		objects, err := objectsOf(ctx, r.Cluster, d)
		if err != nil {
			return found, err
		}
		found.objects = append(found.objects, objects...)
	}
	return found, nil
}

func objectsOf(ctx context.Context, c capability.Cluster, d capability.Descriptor) (objects []client.Object, err error) {
	if list := d.Plugin.TokenObjects; list != nil {
		objects, err = list(ctx, c)
	}
	if err != nil || d.Accounts == nil {
		return objects, err
	}
	for _, kind := range d.MadeKinds() {
		labelled, err := kube.List(ctx, c.API, kind, client.MatchingLabels{v1alpha1.LabelAccount: string(d.Name)})
		if err != nil {
			return nil, err
		}
		for _, object := range labelled {
			if d.Accounts.Genuine(account.LabelledOf(&object), platform.Of(c.Home)) {
				objects = append(objects, &object)
			}
		}
	}
	return objects, nil
}

// Count is how many there are.
func (left Remains) Count() int { return len(left.records) + len(left.ledgers) + len(left.objects) }

// Remove works for a few seconds, so Find again until the Count is zero. With abandon it
// gives up on targets that cannot be cleaned, and returns what is left in them.
func (left Remains) Remove(ctx context.Context, abandon bool) (abandoned []error, err error) {
	now, err := left.reader.API.Now(ctx)
	if err != nil {
		return nil, err
	}
	views := left.views(now)
	for _, ledger := range left.ledgers {
		if view := views[ledger.Capability]; view.Location != record.ForRemote {
			err = errors.Join(err, removeAccount(ctx, view, ledger.Source))
		}
	}
	err = errors.Join(err, left.destroyObjects(ctx))
	for name, view := range views {
		if view.Location != record.ForRemote {
			err = errors.Join(err, retireAll(ctx, view))
			continue
		}
		d, _ := left.reader.Capabilities.Named(name)
		for _, source := range left.sources(view) {
			remains, failure := d.Plugin.PurgeRemote(ctx, view, source, abandon)
			if remains != nil {
				abandoned = append(abandoned, fmt.Errorf("%s: %w", source, remains))
			}
			if failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w. To go on without its target, pass --abandon", source, failure))
			}
		}
	}
	return abandoned, err
}

var quiet = slog.New(slog.DiscardHandler)

// views has one for each capability with a record or a ledger.
func (left Remains) views(now time.Time) map[v1alpha1.Capability]*credential.View {
	api, views := left.reader.API, map[v1alpha1.Capability]*credential.View{}
	ensure := func(name v1alpha1.Capability) *credential.View {
		if views[name] == nil {
			views[name] = &credential.View{
				Store: left.reader.Stores()(name), API: api, Events: event.Recorder{API: api, Log: quiet, Now: now}, Log: quiet, Now: now,
				Final: true, Records: map[record.Place]*record.Stored{},
			}
		}
		return views[name]
	}
	for _, ledger := range left.ledgers {
		ensure(ledger.Capability)
	}
	for place, rec := range left.records {
		ensure(rec.Capability).Records[place] = rec
	}
	return views
}

// sources are those with a ledger or a record of the view's capability, by their mark.
func (left Remains) sources(view *credential.View) map[string]record.Source {
	sources := map[string]record.Source{}
	for _, ledger := range left.ledgers {
		if ledger.Capability == view.Capability {
			sources[ledger.Source.String()] = ledger.Source
		}
	}
	for _, rec := range view.Records {
		sources[rec.Source.String()] = rec.Source
	}
	return sources
}

func (left Remains) destroyObjects(ctx context.Context) error {
	errs, jobs := make([]error, len(left.objects)), make([]batch.Job, len(left.objects))
	for i, object := range left.objects {
		jobs[i].Do = func(ctx context.Context) { errs[i] = kube.Destroy(ctx, left.reader.API, object) }
	}
	batch.Main.Run(ctx, quiet, jobs)
	return errors.Join(errs...)
}

func removeAccount(ctx context.Context, view *credential.View, source record.Source) error {
	ledger, err := account.Open(ctx, view.API, view.Store, source)
	if err == nil {
		err = ledger.DeleteWithObjects(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}

func retireAll(ctx context.Context, view *credential.View) (err error) {
	var options []credential.Option
	if on := platform.Of(view.Namespace); on.AccountsApart() {
		options = append(options, credential.WithRevoke(satoken.Anchors{API: view.API, Namespace: on.AccountNamespace}.Revoke))
	}
	unwanted := func(context.Context, record.ID) (bool, error) { return false, nil }
	for _, stuck := range credential.NewRun(view, unwanted, options...).Reconcile(ctx, nil) {
		err = errors.Join(err, stuck.Problem)
	}
	return err
}

// Finish ends what the purged tokens have begun.
func Finish(ctx context.Context, r inventory.Reader) (err error) {
	for _, d := range r.Capabilities.WithTokens() {
		if finish := d.Plugin.AfterPurge; finish != nil {
			err = errors.Join(err, finish(ctx, r.Cluster))
		}
	}
	return err
}
