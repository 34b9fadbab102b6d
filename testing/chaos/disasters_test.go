package chaos

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// outage restarts the control plane. The checker waits, since what an API server says as it starts is no verdict.
func (r *run) outage(change func(etcdData string) error) {
	r.checker.mu.Lock()
	defer r.checker.mu.Unlock()
	require.NoError(r.t, r.Restart(r.ctx, change))
}

// awaitEarlierDeaths keeps an outage from counting against the revocations of the runs before.
func (r *run) awaitEarlierDeaths() {
	r.await(func() string { return strings.Repeat("a revoked token works ", r.checker.waiting()) })
}

func restartedControlPlane(r *run) {
	r.awaitEarlierDeaths()
	r.under(r.anyOperation(), func(ask func()) {
		ask()
		time.Sleep(time.Duration(r.random.IntN(150)) * time.Millisecond)
		r.outage(func(string) error { return nil })
	})
}

// newSigningKey kills Latchkey's own token and the renewer's too, so it takes a restart and the kubeconfig.
func newSigningKey(r *run) {
	r.do(issue)
	r.checker.doom(r.ctx, r.names()[1:]...)
	r.kill()
	r.outage(func(string) error { return r.ReplaceSigningKey() })
	r.giveKubeconfig()
	r.start()
	r.checker.healthy()
	r.awaitServed()
	r.do(deletion)
}

// restoredExport brings all back with new UIDs, no status and no owners, in any order, while Latchkey runs.
// What is in the remote target stays, since that is another cluster's.
func restoredExport(r *run) {
	r.do(issue)
	r.awaitQuiet(300 * time.Millisecond)
	r.kill()
	r.checker.doom(r.ctx, r.names()...)
	var backup []unstructured.Unstructured
	for _, object := range r.marked(r.prefix) {
		remote := strings.HasSuffix(object.GetAnnotations()["latchkey.dev/source"], "remote")
		if !remote || (object.GetKind() == "Secret" && !strings.HasPrefix(object.GetNamespace(), "latchkey-")) {
			backup = append(backup, object)
		}
	}
	for _, s := range r.sources {
		object := parse(s.manifest)
		require.NoError(r.t, r.Get(r.ctx, client.ObjectKeyFromObject(object), object))
		backup = append(backup, *object)
	}
	for _, object := range backup {
		require.NoError(r.t, r.Patch(r.ctx, object.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))))
		require.NoError(r.t, r.Delete(r.ctx, &object))
	}
	r.start()
	r.random.Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
	for _, object := range backup {
		object.SetUID("")
		object.SetResourceVersion("")
		object.SetOwnerReferences(nil)
		delete(object.Object, "status")
		// A restore skips what exists by then.
		require.NoError(r.t, client.IgnoreAlreadyExists(r.Create(r.ctx, &object)))
		time.Sleep(time.Duration(r.random.IntN(300)) * time.Millisecond)
	}
	// What was published before the last of them arrived may have been revoked for it.
	r.awaitQuiet(time.Second)
	r.checker.healthy()
	r.awaitServed()
	r.do(deletion)
}

// restoredEtcd shows what docs/security.md says: a snapshot revives tokens, and revoking again closes that.
func restoredEtcd(r *run) {
	r.do(issue)
	r.awaitEarlierDeaths()
	snapshot := filepath.Join(r.t.TempDir(), "etcd")
	r.kill()
	r.outage(func(data string) error { return os.CopyFS(snapshot, os.DirFS(data)) })
	r.start()
	r.do(revocation)
	r.checker.doom(r.ctx, r.names()...)
	r.kill()
	r.outage(func(data string) error { return errors.Join(os.RemoveAll(data), os.CopyFS(data, os.DirFS(snapshot))) })

	revived := 0
	r.checker.mu.Lock()
	for _, h := range r.checker.tokens {
		if works, _ := r.checker.valid(r.ctx, h); works {
			revived++
			h.dead, h.deadBy = false, time.Time{}
		}
	}
	r.checker.mu.Unlock()
	require.Equal(r.t, 8, revived, "the six outputs, the renewer and the login")
	r.start()
	r.do(revocation)
	r.do(deletion)
}
