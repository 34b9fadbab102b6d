package e2e

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// patience is how long a condition may take on a busy machine. It is no speed target.
const patience = 90 * time.Second

func (c cluster) eventually(what string, condition func() bool) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	// Dozens of subtests wait at once, and their looks must not become the API servers' main load.
	pauses := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.2, Cap: 500 * time.Millisecond, Steps: math.MaxInt}
	err := pauses.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) { return condition(), nil })
	require.NoError(c.t, err, "waiting for %s", what)
}

func (c cluster) apply(format string, args ...any) {
	c.t.Helper()
	// The marker keeps kubectl from taking YAML's flow style for JSON.
	require.NoError(c.t, c.Apply(c.t.Context(), "---\n"+fmt.Sprintf(format, args...)))
}

func (c cluster) kubectl(args ...string) string {
	c.t.Helper()
	output, err := c.Kubectl(c.t.Context(), "", args...)
	require.NoError(c.t, err)
	return output
}

func (c cluster) annotate(args ...string) {
	c.t.Helper()
	c.kubectl(append([]string{"annotate", "--overwrite"}, args...)...)
}

// findSecret returns nil if there is none.
func (c cluster) findSecret(namespace, name string) *corev1.Secret {
	c.t.Helper()
	found, err := kube.Find[corev1.Secret](c.t.Context(), c, namespace, name)
	require.NoError(c.t, err)
	return found
}

func (c cluster) secret(namespace, name string) (found *corev1.Secret) {
	c.t.Helper()
	c.eventually("Secret "+name, func() bool { found = c.findSecret(namespace, name); return found != nil })
	return found
}

// next waits until a Secret has been published again.
func (c cluster) next(previous *corev1.Secret) (found *corev1.Secret) {
	c.t.Helper()
	c.eventually("a new token in "+previous.Name, func() bool {
		found = c.findSecret(previous.Namespace, previous.Name)
		return found != nil && !maps.EqualFunc(found.Data, previous.Data, bytes.Equal)
	})
	return found
}

func (c cluster) gone(published *corev1.Secret) {
	c.t.Helper()
	c.eventually("the deletion of "+published.Name, func() bool { return c.findSecret(published.Namespace, published.Name) == nil })
}

func (c cluster) secrets(namespace string, labels client.MatchingLabels) []corev1.Secret {
	c.t.Helper()
	var list corev1.SecretList
	require.NoError(c.t, c.List(c.t.Context(), &list, client.InNamespace(namespace), labels))
	return list.Items
}

func token(published *corev1.Secret) string { return string(published.Data["token"]) }

func why(published *corev1.Secret) string { return published.Annotations["latchkey.dev/reason"] }

// logsIn uses a token against the API server.
func (c cluster) logsIn(token string) bool {
	c.t.Helper()
	err := c.Login(c.t.Context(), secret.New(token))
	if !apierrors.IsUnauthorized(err) {
		require.NoError(c.t, err)
	}
	return err == nil
}

func (c cluster) awaitRefused(tokens ...string) {
	c.t.Helper()
	c.eventually("the tokens to fail", func() bool { return !slices.ContainsFunc(tokens, c.logsIn) })
}

func (c cluster) events(about, reason string) []corev1.Event {
	c.t.Helper()
	var list corev1.EventList
	require.NoError(c.t, c.List(c.t.Context(), &list, client.MatchingFields{"involvedObject.name": about, "reason": reason}))
	return list.Items
}

func (c cluster) awaitEvent(about, reason, containing string) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("Event %s on %s, containing %q", reason, about, containing), func() bool {
		return slices.ContainsFunc(c.events(about, reason), func(e corev1.Event) bool { return strings.Contains(e.Message, containing) })
	})
}

// ownResources are all of Latchkey's kinds, as kubectl takes them.
func ownResources() string {
	var plurals []string
	for _, kind := range builtin.List.OwnKinds() {
		plurals = append(plurals, kind.Plural())
	}
	return strings.Join(plurals, ",")
}
