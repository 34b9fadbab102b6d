package chaos

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/leak"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// world is a control plane, Latchkey behind a proxy, and the checker. Runs take turns in it.
type world struct {
	*controlplane.Plane
	t        *testing.T
	ctx      context.Context
	proxy    *proxy
	checker  *checker
	leaks    leak.Detector
	latchkey *controlplane.Latchkey
}

func newWorld(t *testing.T) *world {
	dir, err := os.MkdirTemp("", "chaos-")
	require.NoError(t, err)
	w := &world{t: t, ctx: t.Context()}
	w.Plane, err = controlplane.Start(w.ctx, dir, controlplane.Options{Crowded: true, APIServerFlags: []string{"--audit-log-path="}})
	require.NoError(t, err)
	t.Cleanup(func() {
		w.Stop()
		if t.Failed() {
			t.Log("the logs are in", dir)
		} else {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	require.NoError(t, w.AddClusterInfo(w.ctx))
	require.NoError(t, w.InstallCRDs(w.ctx, filepath.Join(tools.Root(), "testing", "crds")))
	require.NoError(t, w.leaks.Watch(w.ctx, w.Config))
	w.create(`{apiVersion: v1, kind: Namespace, metadata: {name: apps}}`)
	w.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: vm, namespace: apps, annotations: {latchkey.dev/workload-groups: "*"}}}`)
	w.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: admin, namespace: apps}}`)
	w.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: target-admin},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: admin, namespace: apps}]}`)

	w.checker = &checker{api: w.Plane, tokens: map[string]*held{}, revoking: map[string]bool{}}
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Secret, type: bootstrap.kubernetes.io/token, stringData: {token-id: others, expiration: "2001-01-01T00:00:00Z"},
  metadata: {name: bootstrap-token-others, namespace: kube-system, labels: {node-manager.deckhouse.io/node-group: worker}}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: a-copy, namespace: apps, labels: {app.kubernetes.io/managed-by: latchkey},
  annotations: {latchkey.dev/source: WorkloadGroup/apps/gone}}}`,
	} {
		created := w.create(manifest)
		w.checker.foreign = append(w.checker.foreign, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: created.GetNamespace(), Name: created.GetName(), ResourceVersion: created.GetResourceVersion(),
		}})
	}
	w.proxy = w.startProxy()
	w.start()
	t.Cleanup(w.kill)
	go w.checker.run(w.ctx)
	return w
}

func (w *world) start() { w.startAs(filepath.Join(tools.Root(), *program)) }

func (w *world) startAs(program string, env ...string) {
	host := controlplane.Standalone(program)
	host.Server, host.Env = w.proxy.URL, env
	var err error
	w.latchkey, err = host.Start(w.ctx, w.Plane, "verifyInterval: 15s\n"+withLogins)
	require.NoError(w.t, err)
	require.NoError(w.t, w.latchkey.AwaitReady(w.ctx))
}

func (w *world) kill() { _ = w.latchkey.Stop(syscall.SIGKILL) }

func parse(manifest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
		panic(fmt.Sprint(err, manifest))
	}
	return object
}

func (w *world) create(manifest string) *unstructured.Unstructured {
	object := parse(manifest)
	require.NoError(w.t, w.Create(w.ctx, object))
	return object
}

// await fails the run with what the last try found amiss.
func (w *world) await(amiss func() string) {
	var last string
	err := wait.PollUntilContextTimeout(w.ctx, 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		last = amiss()
		return last == "", nil
	})
	require.NoError(w.t, err, last)
}

// marked lists all that Latchkey has made for sources whose names start with prefix.
func (w *world) marked(prefix string) (objects []unstructured.Unstructured) {
	for _, kind := range strings.Fields("v1/Secret v1/ConfigMap v1/ServiceAccount v1/Namespace latchkey.dev/v1alpha1/Registration " +
		"rbac.authorization.k8s.io/v1/Role rbac.authorization.k8s.io/v1/RoleBinding rbac.authorization.k8s.io/v1/ClusterRole rbac.authorization.k8s.io/v1/ClusterRoleBinding") {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(path.Dir(kind))
		list.SetKind(path.Base(kind) + "List")
		require.NoError(w.t, w.List(w.ctx, list, client.MatchingLabels{"app.kubernetes.io/managed-by": "latchkey"}))
		for _, object := range list.Items {
			if strings.HasPrefix(path.Base(object.GetAnnotations()["latchkey.dev/source"]), prefix) {
				objects = append(objects, object)
			}
		}
	}
	return objects
}

// leftOver names what remains of deleted sources. There is no garbage collector
// here, so it does that for the rights that a renewer cannot take from itself,
// and lets the namespace controller have its 5 s.
func (w *world) leftOver(prefix string) string {
	objects, owners, going := w.marked(prefix), map[types.UID]bool{}, map[string]bool{}
	for _, object := range objects {
		owners[object.GetUID()] = object.GetDeletionTimestamp() == nil
		going[object.GetName()] = object.GetKind() == "Namespace" && object.GetDeletionTimestamp() != nil
	}
	var left []string
	for _, object := range objects {
		if going[object.GetNamespace()] || (object.GetKind() == "Namespace" && object.GetDeletionTimestamp() != nil) {
			continue
		}
		left = append(left, object.GetKind()+"/"+object.GetName())
		if strings.HasPrefix(object.GetName(), "latchkey:renewer:") && !owners[object.GetOwnerReferences()[0].UID] {
			_ = w.Delete(w.ctx, &object)
		}
	}
	return strings.Join(left, " ")
}

// finish holds all the runs together to the bar.
func (w *world) finish() {
	w.await(func() string { return strings.Repeat("a revoked token works ", w.checker.waiting()) })
	require.Empty(w.t, w.checker.take())
	require.Zero(w.t, w.checker.revived(w.ctx))
	require.Empty(w.t, w.searchForLeaks())
	log, err := os.ReadFile(w.latchkey.Log)
	require.NoError(w.t, err)
	require.Empty(w.t, races(string(log)))
	w.t.Logf("%d tokens were held, and tried %d times", len(w.checker.tokens), w.checker.uses)
}

func (w *world) searchForLeaks() []string {
	places, err := leak.Places(w.ctx, w.Plane, w.latchkey)
	require.NoError(w.t, err)
	return w.leaks.Search(places)
}
