package hook

import (
	"context"

	objectpatch "github.com/deckhouse/module-sdk/pkg/object-patch"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// SetStatus has the patch collector replace a cluster-scoped object's status, if
// that has changed. Past MaxOperations it waits: the patches wake the hook for the rest.
func SetStatus[Status any](ctx context.Context, in *Input, object record.Source, before, after Status) {
	// The patch collector outlives a shutdown, which is no verdict on the object.
	if ctx.Err() != nil || in.statuses >= MaxOperations || equality.Semantic.DeepEqual(before, after) {
		return
	}
	in.statuses++
	in.PatchCollector.PatchWithJSON(kube.StatusPatch(object.UID, after), object.APIVersion, object.Kind, "", object.Name,
		objectpatch.WithSubresource("status"), objectpatch.WithIgnoreMissingObject(true))
}
