package bootstrap

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// Signatures are those in cluster-info, as one run sees them. Its workers share each reading.
type Signatures struct {
	// Anonymous reads as kubeadm will.
	Anonymous client.Reader

	mu   sync.Mutex
	data map[string]string
	// hopeless is set once a wait has been in vain, which spares the rest of the run theirs.
	hopeless bool
}

// Has reports whether anyone can read a token's signature. It gives the signer two seconds.
func (s *Signatures) Has(ctx context.Context, token secret.Value) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	signed := func() bool { return s.data["jws-kubeconfig-"+ID(token)] != "" }
	if signed() || s.hopeless {
		return signed()
	}
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		info, err := kube.Find[corev1.ConfigMap](ctx, s.Anonymous, metav1.NamespacePublic, "cluster-info")
		if info == nil {
			return true, err
		}
		s.data = info.Data
		return signed(), nil
	})
	s.hopeless = !signed()
	return signed()
}
