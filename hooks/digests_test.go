package hooks

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

//go:embed testdata/ca.crt
var fixedCA string

// withUID gives the object in a fixture the same UID on every run.
func withUID(object string) string {
	return strings.Replace(object, "metadata: {", "metadata: {uid: fixed, ", 1)
}

// storedDigests has what records and ledgers hold that is computed from a
// source. An account's UID stands for itself, and differs on every run.
func storedDigests(h *harness.Harness) map[string]string {
	digests := map[string]string{}
	for _, stored := range h.Secrets(record.Type) {
		if rec, isRecord := believed(&stored); isRecord {
			digests[stored.Name] = "content " + rec.State.Content
			if !strings.Contains(rec.State.Identity, "-") {
				digests[stored.Name] += ", identity " + rec.State.Identity
			}
		} else if ledger, isLedger := record.DecodeLedger(&stored); isLedger {
			digests[stored.Name] = "admitted " + ledger.Admitted + ", applied " + ledger.Applied
			for _, made := range ledger.Made {
				digests[made.String()] = "made"
			}
			if ledger.Remote.Spec != nil {
				digests["target"] = "endpoint " + ledger.Remote.Endpoint + ", renewer " + ledger.Remote.RenewerFor
			}
		}
	}
	return digests
}

// These are the values that release v0.1.0 stores. One that changes would rotate,
// revoke or lose credentials on upgrade, so a new field must leave them as they are.
// The exception is applied, whose change only has the plan carried out again: an invitation's is not that release's.
func TestStoredDigestsAndNamesDoNotChange(t *testing.T) {
	const everyField = `grants: [{clusterRole: edit}, {role: r, namespace: apps}], ttl: 1h, renewBefore: 20m, expiresAt: "2031-01-01T00:00:00Z", outputs: [
  {namespace: ci, name: a, format: Kubeconfig, key: value, server: InCluster, labels: {a: b}, annotations: {c: d}},
  {namespace: ci, name: b, format: ArgoCD, server: "https://example.com", argoCD: {project: p, namespaces: [apps], clusterResources: true}}]`
	for _, tc := range []struct {
		name  string
		serve func(*testing.T) *harness.Harness
		want  map[string]string
	}{
		{"a node group", func(t *testing.T) *harness.Harness {
			return nodes(t, group("worker", "Static, nodeTemplate: {labels: {a: b}, taints: [{key: c, value: d, effect: NoSchedule}]}", ""))
		}, map[string]string{
			"latchkey-record-worker-bc091cb40d1f3a42": "content 2b4e25d14194f8b50729cd89246febb5, identity 2e741979758e3eb71acbad3d9442ad23",
		}},
		{"a workload group", func(t *testing.T) *harness.Harness {
			return mesh(t, workloadGroupYAML("vm", "app", ""), withUID(consenting("app", "vm")),
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert, namespace: apps}, data: {root-cert.pem: PEM}}")
		}, map[string]string{
			"latchkey-record-vm-27dbaa8d3016787f": "content 1796f013f8e7a877b9104b3fe43ff598, identity 5a1c2ea3347aae9faf3b6db31f00a5db",
		}},
		{"an access with few fields", func(t *testing.T) *harness.Harness { return accesses(t, withUID(ci(""))) }, map[string]string{
			"RoleBinding apps/latchkey-ci-cb7139eb20223775":      "made",
			"ServiceAccount latchkey/access-ci-369b29b12cfe6c9f": "made",
			"latchkey-record-ci-1c7b6c6970f8f84c":                "content 56d4a094cb709a6b33cf19efda0665ee",
			"latchkey-record-ci-5b7c4d216231ceee":                "admitted d896831235876291fd62cc353f08ff55, applied 3ec43d63380322b77b42230aea703be8",
		}},
		{"an access with every field", func(t *testing.T) *harness.Harness {
			return accesses(t, withUID(accessYAML("ci", "latchkey.dev/revoke: '1'", everyField)),
				"{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: apps}}")
		}, map[string]string{
			"ClusterRoleBinding latchkey-ci-c060380a5334e79f":    "made",
			"RoleBinding apps/latchkey-ci-5b72439d21ef399d":      "made",
			"ServiceAccount latchkey/access-ci-369b29b12cfe6c9f": "made",
			"latchkey-record-ci-439b860c537007fe":                "content 15c5a0ba2ae1fcf63daa8f05280f0e97",
			"latchkey-record-ci-5b7c4d216231ceee":                "admitted 3c6d1465f8c1988d07ec5960fd44229f, applied e0f5209b58301998410ee776109c81e9",
			"latchkey-record-ci-b12c19123d6bcd07":                "content ba9779b122d7d8a0303c76f42c951eee",
		}},
		{"an invitation", func(t *testing.T) *harness.Harness { return fleet(t, withUID(edge(""))) }, map[string]string{
			"Role fleet/latchkey-invitation-edge-28394cad9e0941ce-register":        "made",
			"RoleBinding fleet/latchkey-invitation-edge-28394cad9e0941ce-register": "made",
			"ServiceAccount latchkey/invitation-edge-28394cad9e0941ce":             "made",
			"latchkey-record-edge-73a8184fef2acb31":                                "admitted 2338f5b4b3c8f4e8f049aa9890e0a396, applied fdce1437fca7e2afde81e1c2abc4fdbe",
			"latchkey-record-edge-e7ae26a9df792c2a":                                "content 9e6d508c0b4f9a5797f28801b125f444",
		}},
		{"a remote access that renews itself", func(t *testing.T) *harness.Harness {
			h := accesses(t, withUID(kubeSystem), withUID(remoteCI("", true))).Use(RemoteAccess)
			h.AddTarget(kubeSystem, editRole)
			h.Put(firstKubeconfig())
			return h
		}, map[string]string{
			"ClusterRole latchkey:renewer:latchkey-ci-f2584205147e0c5b":                              "made",
			"ClusterRoleBinding latchkey:renewer:latchkey-ci-f2584205147e0c5b":                       "made",
			"Namespace latchkey-ci-f2584205147e0c5b":                                                 "made",
			"Role apps/latchkey:renewer:latchkey-ci-b7252a2d9b5d56ad":                                "made",
			"Role latchkey-ci-f2584205147e0c5b/latchkey:renewer:latchkey-ci-f2584205147e0c5b":        "made",
			"RoleBinding apps/latchkey-ci-b7252a2d9b5d56ad":                                          "made",
			"RoleBinding apps/latchkey:renewer:latchkey-ci-b7252a2d9b5d56ad":                         "made",
			"RoleBinding latchkey-ci-f2584205147e0c5b/latchkey:renewer:latchkey-ci-f2584205147e0c5b": "made",
			"ServiceAccount latchkey-ci-f2584205147e0c5b/access":                                     "made",
			"ServiceAccount latchkey-ci-f2584205147e0c5b/renewer-a":                                  "made",
			"latchkey-record-ci-2aed89ecbd9971d2":                                                    "admitted 7ed86d8ac862efab4466b50fafb59f55, applied 9007bd5b80587925a3744a2f47fd0c35",
			"latchkey-record-ci-8efa1dcae9764ba2":                                                    "content 4288003dc54309e4424ddaf33a068f30",
			"latchkey-record-ci-f228c5ff560b6206":                                                    "content 98fd8402b41216c8779efa9147618e32",
			"target":                                                                                 "endpoint 4288003dc54309e4424ddaf33a068f30, renewer d773075be2f31d8ece7f2bf6a9792b2f",
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := tc.serve(t)
			h.Apply(rootCA(fixedCA))
			require.Equal(t, tc.want, storedDigests(h.Settle()))
		})
	}
}
