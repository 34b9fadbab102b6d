package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/oidc"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
)

const (
	// maxBody leaves room for the longest proof, and for the other fields.
	maxBody = 2 * oidc.MaxLength
	// loginTimeout covers a fetch of keys, and the request to the API server.
	loginTimeout = 10 * time.Second
)

// granted is the result of a request that got a token.
const granted = "granted"

// outcome is how a request ends.
type outcome struct {
	// result is its label in the metrics.
	result string
	status int
	// One of these two is the body.
	answer  *exchange.Answer
	refusal *exchange.Refusal
}

var (
	// refused is the same whatever the cause, so that a caller learns nothing of which accesses exist.
	refused = outcome{result: "refused", status: http.StatusBadRequest,
		refusal: exchange.Invalid("this token does not log in to that access: the gateway's log says why")}
	limited = outcome{result: "limited", status: http.StatusTooManyRequests,
		refusal: &exchange.Refusal{Code: "slow_down", Description: "too many requests: try again in a second"}}
	failed = outcome{result: "failed", status: http.StatusServiceUnavailable,
		refusal: &exchange.Refusal{Code: "temporarily_unavailable", Description: "the gateway cannot give out a token now: try again"}}
)

// handler is the token exchange.
type handler struct {
	mirror     *mirror
	minter     minter
	lastLogins *lastLogins
	metrics    *metrics
	log        *slog.Logger
	now        func() time.Time
	// A valid proof counts against its holder, and all else against its address. Behind
	// an Ingress every caller has the same one, so an address never shuts a valid proof out.
	holders, addresses *allowances
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	ctx, cancel := context.WithTimeout(r.Context(), loginTimeout)
	defer cancel()
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	end := h.exchange(ctx, http.MaxBytesReader(w, r.Body, maxBody), address)

	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if end.status == limited.status || end.status == failed.status {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(end.status)
	if end.answer != nil {
		_ = json.NewEncoder(w).Encode(end.answer) //nolint:gosec // This is the caller that the token is for.
	} else {
		_ = json.NewEncoder(w).Encode(end.refusal)
	}
	h.metrics.observe(end.result, time.Since(started))
}

func (h *handler) exchange(ctx context.Context, body io.Reader, address string) outcome {
	request, malformed := read(body)
	if malformed != nil {
		return h.unproven(address, *malformed, h.log, malformed.refusal)
	}
	log, setup := h.log.With("access", request.Access.String()), h.mirror.setup()
	if setup == nil {
		return failed
	}
	proof, err := setup.Verify(ctx, request.Proof, h.now())
	if errors.Is(err, oidc.ErrNoKeys) {
		// That has its own line in the log and its own alert, and anyone can bring it about.
		end := failed
		end.result = refused.result
		return h.unproven(address, end, log, err)
	} else if err != nil {
		return h.unproven(address, refused, log, err)
	}
	if !h.holders.allow(proof.Holder()) {
		return limited
	}
	log = log.With("address", address, "claims", proof.Identity())
	entry := h.mirror.entry(request.Access)
	login, err := admit(entry, proof, h.now())
	if err != nil {
		log.Warn("refused a login", "why", err.Error())
		return refused
	}
	return h.grant(ctx, log.With("issuer", login.Issuer), setup.Config, *entry, login, proof)
}

func read(body io.Reader) (exchange.Request, *outcome) {
	text, err := io.ReadAll(body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return exchange.Request{}, &outcome{result: refused.result, status: http.StatusRequestEntityTooLarge, refusal: exchange.Invalid("the request is over 32 KiB")}
	}
	request, refusal := exchange.ParseRequest(string(text))
	if err != nil {
		refusal = exchange.Invalid("the request was cut short")
	}
	if refusal != nil {
		return request, &outcome{result: refused.result, status: http.StatusBadRequest, refusal: refusal}
	}
	return request, nil
}

// unproven ends a request that has no valid proof. Past its address's allowance, that is not logged.
func (h *handler) unproven(address string, end outcome, log *slog.Logger, why error) outcome {
	if !h.addresses.allow(address) {
		return limited
	}
	log.Warn("refused a login", "address", address, "why", why.Error())
	return end
}

func (h *handler) grant(ctx context.Context, log *slog.Logger, config table.Config, entry table.Entry, login table.Login, proof oidc.Proof) outcome {
	now, ttl := h.now(), min(entry.TTL, config.TTL)
	if !entry.Deadline.IsZero() {
		ttl = min(ttl, entry.Deadline.Sub(now))
	}
	token, err := h.minter.mint(ctx, entry.Account, login, ttl)
	if err != nil {
		log.Error("could not make a token for a valid login", "error", err.Error())
		return failed
	}
	log.Info("login", "tokenID", token.id, "lifetime", token.lifetime.String())
	h.lastLogins.note(entry, now, login.Issuer, proof.Claims["sub"], token.id)
	return outcome{result: granted, status: http.StatusOK, answer: &exchange.Answer{
		AccessToken: token.value.Reveal(), IssuedTokenType: exchange.TypeAccessToken, TokenType: "Bearer",
		// A token that was made for longer is revoked at the deadline.
		ExpiresIn: max(int64(min(token.lifetime, ttl).Seconds()), 1),
		Server:    config.Server, CA: config.CA, Namespace: entry.Namespace,
	}}
}
