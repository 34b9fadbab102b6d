package oidc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
)

const (
	// refreshInterval bounds how long a key is trusted after its issuer has withdrawn it.
	refreshInterval = 5 * time.Minute
	// retryInterval is the least time between the fetches that unknown key IDs cause, and between those that fail.
	retryInterval = 10 * time.Second
	fetchTimeout  = 5 * time.Second
	maxDocument   = 1 << 20
)

// keyring has one issuer's keys. It keeps the last ones for as long as the issuer is down.
type keyring struct {
	table.Issuer
	log *slog.Logger
	// client is nil if the settings give the keys.
	client *http.Client
	stop   context.CancelFunc

	keys      atomic.Pointer[[]jose.JSONWebKey]
	reachable atomic.Bool
	fetching  singleflight.Group
	onDemand  *rate.Limiter
	// tried is closed once the first fetch is over.
	tried chan struct{}
}

// newKeyring follows the issuer's keys until it is stopped.
func newKeyring(ctx context.Context, issuer table.Issuer, log *slog.Logger) *keyring {
	k := &keyring{Issuer: issuer, log: log, onDemand: rate.NewLimiter(rate.Every(retryInterval), 1), tried: make(chan struct{})}
	ctx, k.stop = context.WithCancel(ctx)
	if issuer.JWKS != "" {
		keys, err := table.ParseKeys([]byte(issuer.JWKS))
		k.keys.Store(&keys)
		k.reachable.Store(err == nil)
		close(k.tried)
		return k
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if issuer.CABundle != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(issuer.CABundle))
	}
	k.client = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	k.keys.Store(new([]jose.JSONWebKey))
	go k.follow(ctx)
	return k
}

func (k *keyring) follow(ctx context.Context) {
	k.refresh(ctx, always)
	close(k.tried)
	for {
		pause := refreshInterval
		if !k.reachable.Load() {
			pause = retryInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			k.refresh(ctx, always)
		}
	}
}

func always() bool { return true }

// find returns the keys that a token with this key ID may be signed with.
func (k *keyring) find(ctx context.Context, id string) []jose.JSONWebKey {
	<-k.tried
	if known := k.known(id); len(known) > 0 || k.client == nil {
		return known
	}
	k.refresh(ctx, k.onDemand.Allow)
	return k.known(id)
}

func (k *keyring) known(id string) []jose.JSONWebKey {
	return slices.DeleteFunc(slices.Clone(*k.keys.Load()), func(key jose.JSONWebKey) bool { return id != "" && key.KeyID != "" && key.KeyID != id })
}

func (k *keyring) empty() bool { return len(*k.keys.Load()) == 0 }

// refresh waits for a fetch that is under way, or else starts one if it may.
func (k *keyring) refresh(ctx context.Context, may func() bool) {
	_, _, _ = k.fetching.Do("", func() (any, error) {
		if !may() {
			return nil, nil
		}
		// Others wait for this too, so the caller's leaving does not end it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		keys, err := k.fetch(ctx)
		if k.reachable.Store(err == nil); err != nil {
			k.log.Warn("could not fetch an issuer's keys, and goes on with those that it has", "error", err)
		} else {
			k.keys.Store(&keys)
		}
		return nil, nil
	})
}

func (k *keyring) fetch(ctx context.Context) ([]jose.JSONWebKey, error) {
	document, err := k.get(ctx, k.URL+"/.well-known/openid-configuration")
	if err != nil {
		return nil, err
	}
	var discovered struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}
	if err := json.Unmarshal(document, &discovered); err != nil {
		return nil, fmt.Errorf("its discovery document is not JSON: %w", err)
	}
	if table.IssuerURL(discovered.Issuer) != k.URL {
		return nil, fmt.Errorf("its discovery document is that of %.200q: correct the issuer's url", discovered.Issuer)
	}
	if address, err := url.Parse(discovered.Keys); err != nil || address.Scheme != "https" {
		return nil, errors.New("its discovery document has no https URL as jwks_uri")
	}
	if document, err = k.get(ctx, discovered.Keys); err != nil {
		return nil, err
	}
	keys, err := table.ParseKeys(document)
	if err != nil {
		return nil, fmt.Errorf("%.200s %w", discovered.Keys, err)
	}
	return keys, nil
}

func (k *keyring) get(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := k.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%.200s answers %d to a caller with no credential: open it to all, or give the issuer's jwks", address, response.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxDocument))
}
