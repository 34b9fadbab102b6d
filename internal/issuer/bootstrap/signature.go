package bootstrap

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	err      error
}

// Has reports whether anyone can read a token's signature. It gives the signer two seconds. An error is no verdict.
func (s *Signatures) Has(ctx context.Context, token secret.Value) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	signed := func() bool { return s.data["jws-kubeconfig-"+ID(token)] != "" }
	if !signed() && !s.hopeless {
		_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Second, true, func(context.Context) (bool, error) {
			// The wait may end, but not in the middle of a reading.
			closed := s.read(ctx)
			return closed || signed(), nil
		})
		s.hopeless = !signed()
	}
	if signed() {
		return true, nil
	}
	return false, s.err
}

// read returns true if there is nothing that anyone may read.
func (s *Signatures) read(ctx context.Context) (closed bool) {
	info, err := kube.Find[corev1.ConfigMap](ctx, s.Anonymous, metav1.NamespacePublic, "cluster-info")
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		err = nil
	}
	if s.err = err; info != nil {
		s.data = info.Data
	}
	return info == nil && err == nil
}
