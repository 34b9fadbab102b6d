package bootstrap

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Signed returns a test of whether cluster-info is being signed, which asks
// once in a run. It reads anonymously, as kubeadm will, and takes the signature
// of the new token or of any from the last minute, so that a burst need not
// wait for the signer. An older signature may be from a signer that has stopped.
func Signed(view *credential.View, tokens []Token) func(context.Context, secret.Value) bool {
	var once sync.Once
	var signed bool
	return func(ctx context.Context, token secret.Value) bool {
		once.Do(func() {
			recent := []string{ID(token)}
			for _, other := range tokens {
				if view.Now.Sub(other.CreatedAt) < time.Minute {
					recent = append(recent, other.ID)
				}
			}
			_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Second, true, func(ctx context.Context) (bool, error) {
				info, err := kube.Find[corev1.ConfigMap](ctx, view.API.Anonymous(), metav1.NamespacePublic, "cluster-info")
				if info == nil {
					return true, err
				}
				signed = slices.ContainsFunc(recent, func(id string) bool { return info.Data["jws-kubeconfig-"+id] != "" })
				return signed, nil
			})
		})
		return signed
	}
}
