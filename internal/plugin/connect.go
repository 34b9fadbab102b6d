package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/tempadmin"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// verdictAfter is how long a problem has to stand before connect takes it for Latchkey's last word.
const verdictAfter = 15 * time.Second

type connection struct {
	*session
	additions
	context, server string
	timeout         time.Duration
}

func (s *session) connectTarget() *cobra.Command {
	c := connection{session: s}
	cmd := &cobra.Command{
		Use:   "connect NAME --target-context CONTEXT",
		Short: "Set up, widen or repair access to another cluster, with your own login there",
		Long: "Set up, widen or repair a ClusterAccess to another cluster, with your own login there.\n\n" +
			"Your login stays on this machine. Latchkey gets a temporary admin, which is removed again whatever happens.",
		Args: cobra.ExactArgs(1),
		RunE: s.run(func(ctx context.Context, args []string) error {
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return c.setUp(ctx, args[0])
		}),
	}
	c.addTo(cmd.Flags())
	cmd.Flags().StringVar(&c.context, "target-context", "", "the context of your kubeconfig in which you are the target's admin")
	cmd.Flags().StringVar(&c.server, "target-server", "", "the API server's direct address, if that context leads to a proxy")
	cmd.Flags().DurationVar(&c.timeout, "timeout", 3*time.Minute, "how long to wait for Latchkey")
	_ = cmd.MarkFlagRequired("target-context")
	return cmd
}

func (c connection) setUp(ctx context.Context, argument string) (err error) {
	if c.timeout <= 0 || c.timeout > tempadmin.TTL {
		return fmt.Errorf("--timeout must be within the %s that the temporary admin lasts", duration.Format(tempadmin.TTL))
	}
	object, err := c.access(ctx, argument)
	if err != nil {
		return err
	}
	target, err := c.logIn(ctx, c.context, c.server)
	if err != nil {
		return err
	}
	// A target that is in order stays at its address, whichever one the user reaches it by.
	if !meta.IsStatusConditionTrue(object.Status.Conditions, v1alpha1.ConditionTargetReady) {
		object.Spec.Target.Fingerprint = target.endpoint.Fingerprint()
	}
	if err := c.store(ctx, object.DeepCopy(), true); err != nil {
		return err
	}

	admin := tempadmin.Admin{API: target, For: naming.Digest(c.host, object.Name), NamespaceLabels: object.Spec.Target.NamespaceLabels}
	defer func() { err = errors.Join(err, c.cleanUp(ctx, admin, object)) }()
	c.progress("Making a temporary admin in %s...", target.endpoint.Server)
	token, err := admin.Make(ctx)
	if err != nil {
		return fmt.Errorf("cannot make a temporary admin in the target, which takes cluster-admin and any --namespace-label that it demands: %w", err)
	}
	if err := target.try(ctx, token); err != nil {
		return err
	}
	given, err := c.handOver(ctx, object, target.endpoint, token)
	if err != nil {
		return err
	}
	if err := c.store(ctx, object, false); err != nil {
		return err
	}
	c.progress("Waiting for Latchkey...")
	if err := c.awaitSelfRenewing(ctx, object, given); err != nil {
		return fmt.Errorf("clusteraccess/%s is not connected, so correct this and run the command again: %w", object.Name, err)
	}
	_, err = fmt.Fprintf(c.Out, "clusteraccess/%s connected: Latchkey renews it with no further login\n", object.Name)
	return err
}

// access is the object as it is to be.
func (c connection) access(ctx context.Context, argument string) (*v1alpha1.ClusterAccess, error) {
	kindName, name := path.Split(argument)
	if kind, _ := c.KindNamed(strings.TrimSuffix(kindName, "/")); kindName != "" && kind.Kind != access.Kind.Kind {
		return nil, errors.New("only a ClusterAccess can be connected")
	}
	object, err := kube.Find[v1alpha1.ClusterAccess](ctx, c.API, "", name)
	switch {
	case err != nil:
		return nil, err
	case object == nil:
		// In the module's namespace, only an admin could put another kubeconfig at that name.
		ref := v1alpha1.KubeconfigReference{Namespace: v1alpha1.NamespaceName(c.Home), Name: v1alpha1.SecretName(naming.Object("connect-" + name)), Key: "value"}
		if c.explicit {
			ref.Namespace = v1alpha1.NamespaceName(c.Namespace)
		}
		object = &v1alpha1.ClusterAccess{ObjectMeta: metav1.ObjectMeta{Name: name}}
		object.Spec.Target = &v1alpha1.Target{KubeconfigSecretRef: ref}
	case object.Spec.Target == nil:
		return nil, fmt.Errorf("clusteraccess/%s is for this cluster, and cannot be given a target: choose another name", name)
	case object.DeletionTimestamp != nil:
		return nil, fmt.Errorf("clusteraccess/%s is being deleted: see its condition Ready", name)
	case object.Spec.ExpiresAt != nil && object.Spec.ExpiresAt.Time.Before(time.Now()):
		return nil, fmt.Errorf("clusteraccess/%s ended at %s: first move spec.expiresAt", name, stamp(object.Spec.ExpiresAt.Time))
	default:
		c.ignoreNamespace("the ClusterAccess already names the Secret for its kubeconfig")
	}
	return object, c.apply(&object.Spec)
}

func (c connection) store(ctx context.Context, object *v1alpha1.ClusterAccess, dryRun bool) error {
	// Flux undoes the edits of managers whose names start with kubectl.
	api := client.WithFieldOwner(c.API, v1alpha1.ManagedBy)
	if dryRun {
		api = client.NewDryRunClient(api)
	}
	if object.UID == "" {
		return api.Create(ctx, object)
	}
	// Latchkey writes the status meanwhile, so only a change of the spec counts as a conflict.
	patch, err := json.Marshal([]kube.Operation{
		{Op: "test", Path: "/metadata/generation", Value: object.Generation}, {Op: "replace", Path: "/spec", Value: object.Spec},
	})
	if err != nil {
		return err
	}
	return api.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
}

// handOver stores the temporary admin's kubeconfig where the access looks for one.
func (c connection) handOver(ctx context.Context, object *v1alpha1.ClusterAccess, at cluster.Endpoint, token secret.Value) (*corev1.Secret, error) {
	spec := *object.Spec.Target
	content, err := kubeconfig.Write(cmp.Or(strings.TrimSpace(spec.Context), "target"), "", at, token)
	if err := cmp.Or(err, c.takeBack(ctx, object)); err != nil {
		return nil, err
	}
	place := access.KubeconfigPlace(spec)
	given := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: place.Namespace, Name: place.Name, Labels: map[string]string{tempadmin.Label: naming.Label(object.Name)}},
		Data:       map[string][]byte{string(spec.KubeconfigSecretRef.Key): content},
	}
	if err = c.API.Create(ctx, given); apierrors.IsAlreadyExists(err) {
		err = fmt.Errorf("there is already a Secret %s: find out whose it is, delete it, and run the command again", place)
	}
	return given, err
}

// takeBack deletes the Secret if this command made it, now or in a run that was killed.
func (c connection) takeBack(ctx context.Context, object *v1alpha1.ClusterAccess) error {
	place := access.KubeconfigPlace(*object.Spec.Target)
	found, err := kube.Find[corev1.Secret](ctx, c.API, place.Namespace, place.Name)
	if found == nil || found.Labels[tempadmin.Label] != naming.Label(object.Name) {
		return err
	}
	return kube.Destroy(ctx, c.API, found)
}

func (c connection) cleanUp(ctx context.Context, admin tempadmin.Admin, object *v1alpha1.ClusterAccess) error {
	// Each has its own time, so that a cluster which is down does not keep the other from being cleaned.
	finish := func(step func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		return retry.OnError(retry.DefaultBackoff, func(error) bool { return true }, func() error { return step(ctx) })
	}
	if err := errors.Join(finish(func(ctx context.Context) error { return c.takeBack(ctx, object) }), finish(admin.Remove)); err != nil {
		return fmt.Errorf("the temporary admin was not removed in full. Its token ends within %s. Delete Secret %s, and in the target "+
			"the namespace and the ClusterRoleBinding with the label %s=%s: %w",
			duration.Format(tempadmin.TTL), access.KubeconfigPlace(*object.Spec.Target), tempadmin.Label, admin.For, err)
	}
	c.progress("Removed the temporary admin.")
	return nil
}

// awaitSelfRenewing takes no notice of a status from before Latchkey saw the spec and the kubeconfig.
func (c connection) awaitSelfRenewing(ctx context.Context, object *v1alpha1.ClusterAccess, given *corev1.Secret) error {
	waiting, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	last, since := metav1.Condition{Reason: string(reason.Pending), Message: "Latchkey did not act: check that it is running"}, time.Now()
	err := poll(waiting, func(ctx context.Context) (bool, error) {
		var live v1alpha1.ClusterAccess
		if err := c.API.Get(ctx, client.ObjectKeyFromObject(object), &live); err != nil {
			return false, err
		}
		seen := live.Status.Target == nil || live.Status.Target.ObservedKubeconfig == given.ResourceVersion
		found := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.ConditionSelfRenewing)
		if !seen || found == nil || found.ObservedGeneration < object.Generation {
			return false, nil
		}
		if found.Message != last.Message {
			since = time.Now()
		}
		last = *found
		if last.Status == metav1.ConditionTrue {
			return meta.IsStatusConditionTrue(live.Status.Conditions, v1alpha1.ConditionTargetReady), nil
		}
		return last.Reason != string(reason.Pending) && time.Since(since) > verdictAfter, nil
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("the command was interrupted")
	case err != nil && waiting.Err() == nil:
		return err
	case last.Status != metav1.ConditionTrue:
		return fmt.Errorf("%s: %s", last.Reason, last.Message)
	case err != nil:
		return errors.New("the target does not answer Latchkey: see the condition TargetReady")
	default:
		return nil
	}
}
