package workload

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// rootKey has the mesh's CA, in Istio's ConfigMap and in a group's Secret.
const rootKey = "root-cert.pem"

// meshRoots watches the ConfigMaps that have Istio's default name.
var meshRoots = binding.Binding[Root]{
	Name: "mesh-roots", Kind: kube.ConfigMap, Named: "istio-ca-root-cert",
	Reads: binding.Reads{`.data["` + rootKey + `"]`}, Limit: MaxRootCert, Filter: binding.Typed(filterMeshRoot),
}

// Root is a namespace's copy of the mesh's CA.
type Root struct {
	Namespace, PEM, Digest string
	Problem                *reason.Problem
}

func filterMeshRoot(config *corev1.ConfigMap) (Root, bool) {
	pem := config.Data[rootKey]
	if pem == binding.TooLong {
		return Root{Namespace: config.Namespace, Problem: reason.LimitExceeded.Because(
			"%s in ConfigMap %s is over %d KiB: let Istio write it again", rootKey, config.Name, MaxRootCert>>10)}, true
	}
	return Root{Namespace: config.Namespace, PEM: pem, Digest: naming.Digest(pem)}, true
}

// findRoots gives the roots by their namespace. It does not fail, because revocations must go on without them.
func findRoots(ctx context.Context, in *binding.Input) map[string]Root {
	var found []Root
	switch name := cmp.Or(in.Settings.WorkloadTokens.RootCertConfigMap, meshRoots.Named); {
	case in.Settings.Problem != nil:
		// The name is not known.
	case name == meshRoots.Named:
		found = meshRoots.All(in)
	default:
		found = listRoots(ctx, in, name)
	}
	roots := make(map[string]Root, len(found))
	for _, root := range found {
		roots[root.Namespace] = root
	}
	return roots
}

// listRoots is for a name from the settings. A watch's selector is fixed before those
// are known, and one that is wide enough for any name would keep others' ConfigMaps in memory.
func listRoots(ctx context.Context, in *binding.Input, name string) []Root {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	named := meshRoots
	named.Named = name
	roots, err := named.List(ctx, in)
	if err != nil {
		in.Log.Warn("could not list the ConfigMaps with the mesh's CA, so each Secret keeps the one that it has", "name", name, "error", err)
	}
	return roots
}

// addTo puts the root in a request. Without one, the Secret keeps the root that it has.
func (r Root) addTo(req *credential.Request, view *credential.View) {
	req.Format, req.Content = Format{RootCert: r.PEM}, r.Digest
	req.Holds.Add(rotation.NoContent, r.Problem)
	if r.PEM == "" {
		req.Content, req.Carry = view.Record(req.ID).State.Content, keepRoot
	}
}

// keepRoot takes only the root that Latchkey itself published, so that a repair does not make an edit last.
func keepRoot(last credential.Last) (credential.Format, string) {
	pem := string(last.Data[rootKey])
	switch digest := naming.Digest(pem); {
	case digest == last.Content, last.Intact && pem != "":
		return Format{RootCert: pem}, digest
	default:
		// No root has this content, so the Secret gets one as soon as the ConfigMap is back.
		return Format{}, ""
	}
}
