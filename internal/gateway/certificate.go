package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// How often the certificate's Secret is read: while there is no certificate, and from then on.
const (
	awaitInterval  = 200 * time.Millisecond
	rereadInterval = 5 * time.Second
)

var errNoCertificate = errors.New("there is no serving certificate yet")

// certificate is the serving one. The last good one stays while its Secret is gone or damaged.
type certificate struct {
	secrets corev1client.SecretInterface
	mirror  *mirror
	log     *slog.Logger
	current atomic.Pointer[tls.Certificate]
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := c.current.Load(); current != nil {
		return current, nil
	}
	return nil, errNoCertificate
}

func (c *certificate) follow(ctx context.Context) {
	var complaint string
	for {
		pause := awaitInterval
		if setup := c.mirror.setup(); setup != nil {
			err := c.read(ctx, setup.CertificateSecret)
			if err == nil {
				complaint = ""
			} else if err.Error() != complaint {
				complaint = err.Error()
				c.log.Warn("could not read the serving certificate, and goes on with any that it has", "secret", setup.CertificateSecret, "error", err)
			}
			if pause = rereadInterval; c.current.Load() == nil {
				pause = time.Second
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *certificate) read(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, rereadInterval)
	defer cancel()
	stored, err := c.secrets.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(stored.Data[corev1.TLSCertKey], stored.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return err
	}
	if before := c.current.Swap(&pair); before == nil || !before.Leaf.Equal(pair.Leaf) {
		c.log.Info("serving a certificate", "secret", name, "until", pair.Leaf.NotAfter)
	}
	return nil
}
