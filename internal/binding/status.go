package binding

import (
	"context"

	objectpatch "github.com/deckhouse/module-sdk/pkg/object-patch"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/status"
)

// CollectedStatus sends through the patch collector. Past MaxOperations it leaves the rest to the next run, which those patches start.
func (in *Input) CollectedStatus() status.Sender {
	sent := 0
	return func(_ context.Context, to corev1.ObjectReference, patch []kube.Operation) error {
		if sent++; sent > MaxOperations {
			in.Log.Debug("skipped: the patch collector has enough for one run", "kind", to.Kind, "name", to.Name)
			return nil
		}
		in.PatchCollector.PatchWithJSON(patch, to.APIVersion, to.Kind, to.Namespace, to.Name,
			objectpatch.WithSubresource("status"), objectpatch.WithIgnoreMissingObject(true))
		return nil
	}
}
