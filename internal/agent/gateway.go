package agent

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// gateway is the client of one.
type gateway struct {
	url     string
	ca      cluster.Bundle
	client  *http.Client
	retrier retrier
}

func newGateway(url string, ca cluster.Bundle, retrier retrier) gateway {
	return gateway{url: url, ca: ca, client: newHTTPClient(ca), retrier: retrier}
}

// grant is an answer that has been checked.
type grant struct {
	token     secret.Value
	endpoint  cluster.Endpoint
	namespace string
	// received is by this machine's clock, which may differ from the cluster's.
	received time.Time
	lifetime time.Duration
}

func (g grant) expires() time.Time { return g.received.Add(g.lifetime) }

// exchange wraps an *exchange.Refusal if trying again would not help.
func (g gateway) exchange(ctx context.Context, asked exchange.Request) (grant, error) {
	answered, err := g.retrier.send(ctx, g.client, request{
		method: http.MethodPost, url: g.url + exchange.Path, body: asked.Form().Encode(),
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
	})
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return grant{}, fmt.Errorf("the certificate of %s is from an unknown authority: give its CA with --ca-file or in %s. "+
			"Latchkey's own is ca.crt in the ConfigMap latchkey-gateway", g.url, envCA)
	} else if err != nil {
		return grant{}, fmt.Errorf("log in at %s: %w", g.url, err)
	}
	if answered.status != http.StatusOK {
		return grant{}, g.failure(answered, asked.Proof)
	}
	granted, err := parseGrant(answered.body, g.retrier.clock.Now())
	if err != nil {
		return grant{}, fmt.Errorf("the answer of %s is not a gateway's: %w", g.url, err)
	}
	return granted, nil
}

func (g gateway) failure(answered response, proof secret.Value) error {
	refusal := &exchange.Refusal{}
	switch {
	case answered.status/100 == 3:
		return fmt.Errorf("%s answered %s, and a token follows no redirect: give --gateway the URL in the setting gateway.url", g.url, answered)
	case json.Unmarshal(answered.body, refusal) != nil || refusal.Description == "":
		return fmt.Errorf("%s answered %s, and not as a gateway does: check --gateway, and any proxy before it", g.url, answered)
	}
	// A runner would take a line of its own for a command.
	for _, text := range []*string{&refusal.Code, &refusal.Description} {
		*text = fmt.Sprintf("%.300s", strings.Join(strings.Fields(proof.Scrub(*text)), " "))
	}
	if answered.passing() {
		return fmt.Errorf("%s still answered %s after %s: %s", g.url, answered, patience, refusal.Description)
	}
	return fmt.Errorf("the gateway refused the login: %w", refusal)
}

func parseGrant(body []byte, now time.Time) (grant, error) {
	var answer exchange.Answer
	if json.Unmarshal(body, &answer) != nil || !bearerToken.MatchString(answer.AccessToken) || answer.ExpiresIn <= 0 {
		return grant{}, errors.New("it has no token with a lifetime")
	}
	server, err := cluster.ParseURL(answer.Server)
	if err != nil {
		return grant{}, fmt.Errorf("its API server %w", err)
	}
	ca, err := cluster.ParseBundle(string(answer.CA))
	if err != nil && len(answer.CA) > 0 {
		return grant{}, fmt.Errorf("its API server's CA %w", err)
	}
	return grant{
		token: secret.New(answer.AccessToken), endpoint: cluster.Endpoint{Server: server, CA: ca}, namespace: answer.Namespace,
		received: now, lifetime: time.Duration(answer.ExpiresIn) * time.Second,
	}, nil
}
