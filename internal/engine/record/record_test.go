package record

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

// These are format 1, with every field. Each later release has to read them whole.
const (
	storedRecord = `{"format":1,"capability":"node","source":{"apiVersion":"deckhouse.io/v1","kind":"NodeGroup","name":"worker","uid":"u"},
"secret":{"namespace":"latchkey","name":"join-worker"},
"state":{"sourceUID":"u","identity":"i","content":"c","lifetime":{"ttl":14400000000000,"renewBefore":10800000000000},"deadline":"2031-01-01T00:00:00Z",
"rotate":"1","revoke":"2","live":true,"liveUntil":"2030-01-01T16:00:00Z",
"current":{"issuedAt":"2030-01-01T12:00:00Z","renewAt":"2030-01-01T12:57:00Z","expiresAt":"2030-01-01T16:00:00Z"},"reason":"Due","revoking":"Suspended",
"failure":{"problem":{"reason":"IssueFailed","message":"m"},"terms":"t","count":1,"at":"2030-01-01T13:00:00Z"},"repairs":{"count":1,"at":"2030-01-01T12:00:00Z"}},
"problem":{"reason":"IssueFailed","message":"m"},
"published":{"uid":"p","resourceVersion":"7","fingerprint":"f","labels":["l"],"annotations":["a"]},
"tokens":[{"id":"abcdef","expiresAt":"2030-01-01T16:00:00Z"}]}`

	storedLedger = `{"format":1,"capability":"remote-access","source":{"apiVersion":"latchkey.dev/v1alpha1","kind":"ClusterAccess","name":"edge","uid":"u"},
"revoke":"1","admitted":"a","made":[{"kind":"RoleBinding","namespace":"apps","name":"n","uid":"m","resourceVersion":"7"}],"applied":"d",
"failure":{"problem":{"reason":"Unreachable","message":"m"},"terms":"t","count":1,"at":"2030-01-01T13:00:00Z"},
"target":{"spec":{"kubeconfigSecretRef":{"namespace":"fleet","name":"edge","key":"value"},"context":"c","selfRenew":true,"renewerTTL":"7d"},
"cluster":"k","namespace":"latchkey-edge","server":"https://a","tlsServerName":"b","ca":"PEM","endpoint":"e","renewer":"renewer-a","renewerFor":"r","kubeconfig":"9",
"ignored":{"reason":"Unauthorized","message":"m"},"down":true,"swept":"s","closed":true}}`
)

var (
	nodes     = Store{Capability: "node", Location: InModule, Namespace: "latchkey"}
	workloads = Store{Capability: "workload", Location: BesideSecret, Namespace: "latchkey", SourceKind: "WorkloadGroup", SecretOf: tokenOf}
)

func tokenOf(group Source, _ string) Place {
	return Place{Namespace: group.Namespace, Name: naming.Object(group.Name + "-token")}
}

func workloadID(group Source) ID {
	return ID{Capability: "workload", Source: group, Secret: tokenOf(group, "")}
}

func believe(object *corev1.Secret, secretType corev1.SecretType) (Stored, bool) {
	return Stores(func(name v1alpha1.Capability) Store {
		if name == workloads.Capability {
			return workloads
		}
		other := nodes
		other.Capability = name
		return other
	}).Believed(object, secretType)
}

func stored(name, state string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "latchkey", Name: name, Annotations: map[string]string{AnnotationState: state}}}
}

func TestAStoredRecordOpensWhole(t *testing.T) {
	object := stored("latchkey-record-worker-bc091cb40d1f3a42", storedRecord)
	rec, readable := believe(object, Type)
	require.True(t, readable)
	require.NoError(t, rec.Encode(object))
	require.JSONEq(t, storedRecord, object.Annotations[AnnotationState])

	_, readable = believe(stored("latchkey-record-a-copy", storedRecord), Type)
	require.False(t, readable)
}

func TestAStoredLedgerOpensWhole(t *testing.T) {
	object := stored("latchkey-record-edge-6f40ef35dce4ab6e", storedLedger)
	ledger, readable := DecodeLedger(object)
	require.True(t, readable)
	require.NoError(t, ledger.Encode(object))
	require.JSONEq(t, storedLedger, object.Annotations[AnnotationState])
}

func TestWhatATenantCanForgeIsBelievedOnlyAsItsOwnGroupsRecord(t *testing.T) {
	group := Source{Kind: "WorkloadGroup", Namespace: "apps", Name: "vm"}
	forge := func(edit func(*Record)) *corev1.Secret {
		rec, object := Record{ID: workloadID(group)}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "apps"}}
		edit(&rec)
		require.NoError(t, rec.Encode(object))
		return object
	}
	believed := func(object *corev1.Secret) bool { _, is := believe(object, object.Type); return is }
	require.True(t, believed(forge(func(*Record) {})))

	for name, edit := range map[string]func(*Record){
		"another capability's":           func(r *Record) { r.Capability = "access" },
		"another kind of source":         func(r *Record) { r.Source.Kind = "ClusterInvitation" },
		"another Secret":                 func(r *Record) { r.Secret.Name = "edge" },
		"a source in another namespace":  func(r *Record) { r.Source.Namespace = "other" },
		"a group in another namespace":   func(r *Record) { r.ID = workloadID(Source{Kind: group.Kind, Namespace: "other", Name: "vm"}) },
		"a group that cannot be read":    func(r *Record) { r.ID = workloadID(Source{Kind: group.Kind, Namespace: "apps", Name: "a/b"}) },
		"more than Latchkey would write": func(r *Record) { r.Unfinished = strings.Repeat("x", MaxTenantState) },
	} {
		require.False(t, believed(forge(edit)), name)
	}
	opaque, odd := forge(func(*Record) {}), forge(func(r *Record) { r.State.LiveUntil = time.Unix(0, 0).UTC() })
	opaque.Type = corev1.SecretTypeOpaque
	odd.Annotations[AnnotationState] = strings.Replace(odd.Annotations[AnnotationState], "00:00:00Z", "00:00:00+24:00", 1)
	require.False(t, believed(opaque))
	require.False(t, believed(odd))
}

func TestTheLongestRecordOfAWorkloadIsBelieved(t *testing.T) {
	rec, _ := believe(stored("latchkey-record-worker-bc091cb40d1f3a42", storedRecord), Type)
	long := func(length int) string { return strings.Repeat("x", length) }
	rec.ID = workloadID(Source{APIVersion: "networking.istio.io/v1alpha3", Kind: "WorkloadGroup", Namespace: long(63), Name: long(253), UID: types.UID(long(36))})
	rec.Problem = reason.IssueFailed.Because("%s", strings.Repeat(`a "b" `, 1000))
	rec.State.Failure.Problem, rec.State.Rotate, rec.State.Revoke = rec.Problem, long(64), long(64)
	// This stands for the lists of keys, and the digests.
	rec.Published.Labels = []string{long(800)}
	object := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: long(63)}}
	require.NoError(t, rec.Encode(object))
	_, believed := believe(object, Type)
	require.True(t, believed)
}

func FuzzARecordIsBelievedOnlyAtItsOwnName(f *testing.F) {
	f.Add(storedRecord)
	f.Fuzz(func(t *testing.T, state string) {
		if rec, readable := believe(stored("latchkey-record-worker-bc091cb40d1f3a42", state), Type); readable {
			require.Equal(t, "NodeGroup/worker latchkey/join-worker", rec.Source.String()+" "+rec.Secret.String())
			require.NoError(t, rec.Encode(&corev1.Secret{}))
		}
	})
}
