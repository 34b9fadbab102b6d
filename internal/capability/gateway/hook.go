package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/binding/watch"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

var hook = capability.Hook{
	Name:     "gateway",
	Bindings: slices.Concat(watch.ClusterBindings, []binding.Watch{Published, ownAccount, allowed, authorityCertificate, servingCertificate}),
	Handle:   serve,
}

// annotationAllows is on the admission policy, and has its allowance as JSON.
const annotationAllows = "latchkey.dev/allows"

// allowance is what the admission policy lets the gateway ask for. It follows the settings by a Helm run.
type allowance struct {
	TTLSeconds int64    `json:"ttlSeconds"`
	Audiences  []string `json:"audiences"`
}

var (
	ownAccount = binding.Binding[string]{Name: "gateway-account", Kind: kube.ServiceAccount, Namespace: binding.InModule, Named: table.Name, Filter: binding.Name}
	allowed    = binding.Binding[allowance]{
		Name: "gateway-allowance", Kind: kube.Policy, Named: Guarded.Name(), Reads: binding.Reads{binding.Annotation(annotationAllows)},
		Filter: func(policy *unstructured.Unstructured) (found allowance, readable bool) {
			err := json.Unmarshal([]byte(policy.GetAnnotations()[annotationAllows]), &found)
			return found, err == nil
		},
	}
)

func serve(ctx context.Context, p *capability.Pass) (_ credential.Statuses, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	shown := Published.One(p.Input)
	// The CA stays while the gateway is off, since clients have pinned it.
	next := Publication{CA: shown.CA}
	switch {
	case p.Settings.Problem != nil:
		return nil, nil
	case p.Settings.Gateway.Enabled && ownAccount.One(p.Input) == "":
		// Helm makes that, and in Deckhouse the namespace too.
		return nil, nil
	case p.Settings.Gateway.Enabled:
		next, err = publication(ctx, p, shown)
	}
	if next != shown {
		err = errors.Join(err, next.store(ctx, p.Input))
	}
	if kube.Stale(err) {
		return nil, nil
	}
	return nil, err
}

// publication keeps, of what is shown, each part that it cannot bring up to date.
func publication(ctx context.Context, p *capability.Pass, shown Publication) (Publication, error) {
	config, next := p.Settings.GatewayConfig(), shown
	next.URL = config.URL
	var certificateErr, audiencesErr error
	if strings.TrimSpace(p.Settings.Gateway.CertificateSecret) == "" {
		var notice *reason.Problem
		if next.CA, notice, certificateErr = keepCertificate(ctx, p, config.URL, shown.CA); notice != nil {
			p.View.Events.EmitOnce(ctx, settings.Location(p.Platform), notice)
		}
	} else {
		next.CA = ""
	}
	if len(shown.audiences()) == 0 || rotation.VerifyDue(table.Name, p.View.VerifyInterval, p.View.Now) {
		next.Audiences, audiencesErr = defaultAudiences(ctx, p, shown.Audiences)
	}

	// The gateway is told to ask for no more than its policy allows by now.
	policy := allowed.One(p.Input)
	endpoint, noAddress := watch.Cluster(p.Input).External("")
	if noAddress == nil && len(policy.Audiences) > 0 && policy.TTLSeconds > 0 {
		config.TTL = min(config.TTL, time.Duration(policy.TTLSeconds)*time.Second)
		config.Server, config.CA = endpoint.Server, endpoint.CA.PEM()
		encoded, _ := json.Marshal(config)
		next.Config = string(encoded)
	}
	return next, errors.Join(certificateErr, audiencesErr)
}

// defaultAudiences asks for a token and drops it, since nothing else shows them. A policy sees a request only after they are filled in.
func defaultAudiences(ctx context.Context, p *capability.Pass, known string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(settings.MinBoundTTL.Seconds()))}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: table.Name}}
	if err := p.API.SubResource("token").Create(ctx, account, request, client.DryRunAll); err != nil {
		return known, fmt.Errorf("ask the API server for its default audiences: %w", err)
	}
	encoded, _ := json.Marshal(request.Spec.Audiences)
	return string(encoded), nil
}
