package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
)

// grace is how long a revoked token may work once the API server is healthy and Latchkey is up.
const grace = 15 * time.Second

// held is a token that the checker has read from a published Secret.
type held struct {
	source, audience, token string
	expiresAt               time.Time
	// doomed is true once its revocation was asked for, and deadBy is set once that could be done.
	doomed bool
	deadBy time.Time
	// unsure is true if it was read while a revocation was under way, and so may have either fate.
	unsure bool
	dead   bool
}

// checker keeps reading and using every published credential, and keeps trying every revoked one.
type checker struct {
	api kube.API
	// mu is held for a whole round, and by a scenario while the API server is down.
	mu sync.Mutex
	// tokens are by their own text, and those of logins by their anchor's UID.
	tokens     map[string]*held
	revoking   map[string]bool
	foreign    []*corev1.Secret
	violations []string
	uses       int
}

func (c *checker) run(ctx context.Context) {
	for ticker := time.NewTicker(200 * time.Millisecond); ctx.Err() == nil; <-ticker.C {
		c.mu.Lock()
		c.round(ctx)
		c.mu.Unlock()
	}
}

func (c *checker) violate(format string, args ...any) {
	if violation := fmt.Sprintf(format, args...); !slices.Contains(c.violations, violation) {
		c.violations = append(c.violations, violation)
	}
}

// take returns the violations so far, and forgets them.
func (c *checker) take() (violations []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	violations, c.violations = c.violations, nil
	return violations
}

func (c *checker) round(ctx context.Context) {
	c.read(ctx)
	for _, h := range c.tokens {
		switch {
		case h.dead:
		case h.doomed:
			c.tryRevoked(ctx, h)
		case !h.unsure && time.Until(h.expiresAt) > time.Second:
			if works, err := c.valid(ctx, h); err == nil && !works {
				c.violate("a published token of %s does not work", h.source)
			}
		}
	}
	for _, before := range c.foreign {
		if now, err := kube.Find[corev1.Secret](ctx, c.api, before.Namespace, before.Name); err == nil && (now == nil || now.ResourceVersion != before.ResourceVersion) {
			c.violate("the foreign Secret %s was changed", before.Name)
		}
	}
}

func (c *checker) read(ctx context.Context) {
	c.logIn(ctx)
	var published corev1.SecretList
	_ = c.api.List(ctx, &published, client.HasLabels{"latchkey.dev/credential"})
	for _, found := range published.Items {
		h := hold(&found)
		switch {
		case strings.HasPrefix(found.Namespace, "hostile"):
		case h.token == "":
			c.violate("the published Secret %s is empty", found.Name)
		case c.tokens[h.token] == nil:
			h.unsure = c.revoking[h.source]
			c.tokens[h.token] = h
		}
	}
}

func hold(published *corev1.Secret) *held {
	h := &held{source: path.Base(published.Annotations["latchkey.dev/source"]), audience: "https://kubernetes.default.svc"}
	h.token = inventory.Item{Published: published}.Token().Reveal()
	h.expiresAt, _ = time.Parse(time.RFC3339, published.Annotations["latchkey.dev/expires-at"])
	if published.Labels["latchkey.dev/credential"] == "workload" {
		h.audience = "istio-ca"
	}
	return h
}

func (c *checker) review(ctx context.Context, h *held, more ...string) (bool, error) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: h.token, Audiences: append(more, h.audience)}}
	err := c.api.Create(ctx, review)
	return review.Status.Authenticated, err
}

// valid adds an audience that was never asked for before, which gets past the
// API server's cache. That would hide a token's death for 10 s.
func (c *checker) valid(ctx context.Context, h *held) (bool, error) {
	c.uses++
	return c.review(ctx, h, rand.Text())
}

// tryRevoked uses a token as a thief would, with the cache on its side.
func (c *checker) tryRevoked(ctx context.Context, h *held) {
	tried := time.Now()
	works, err := c.review(ctx, h)
	if h.audience != "istio-ca" {
		refusal := c.api.Login(ctx, secret.New(h.token))
		if works, err = refusal == nil, refusal; apierrors.IsUnauthorized(refusal) {
			err = nil
		}
	}
	switch {
	case err != nil || h.deadBy.IsZero():
	case !works:
		h.dead = true
	case tried.After(h.deadBy):
		c.violate("a revoked token of %s still works after %s", h.source, grace)
		h.dead = true
	}
}

// doom says that a revocation of these sources is about to be asked for.
func (c *checker) doom(ctx context.Context, sources ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read(ctx)
	for _, source := range sources {
		c.revoking[source] = true
	}
	for _, h := range c.tokens {
		h.doomed = h.doomed || slices.Contains(sources, h.source)
	}
}

// healthy starts the clock for every revocation that was asked for.
func (c *checker) healthy() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.tokens {
		if h.doomed && h.deadBy.IsZero() {
			h.deadBy = time.Now().Add(grace)
		}
	}
}

// settled says that no revocation is under way, so what works now has to go on working.
func (c *checker) settled(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read(ctx)
	clear(c.revoking)
	for _, h := range c.tokens {
		if h.unsure && !h.doomed {
			works, _ := c.valid(ctx, h)
			h.unsure, h.doomed = false, !works
		}
	}
}

// usable reports whether a Secret's token works and is not one that is being revoked.
func (c *checker) usable(ctx context.Context, published *corev1.Secret) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	h := hold(published)
	works, _ := c.valid(ctx, h)
	return works && (c.tokens[h.token] == nil || !c.tokens[h.token].doomed)
}

// waiting counts the revoked tokens that have not been seen to fail.
func (c *checker) waiting() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.tokens {
		if h.doomed && !h.dead {
			count++
		}
	}
	return count
}

// revived counts the dead tokens that work again.
func (c *checker) revived(ctx context.Context) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.tokens {
		if works, _ := c.valid(ctx, h); h.dead && works {
			count++
		}
	}
	return count
}
