package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
)

// The Secrets in the module's namespace that have the gateway's CA, and the certificate that it signs.
const (
	GatewayCA          = table.Name + "-ca"
	GatewayCertificate = table.Name + "-tls"
)

// Gateway are the settings for logins, as the user wrote them.
type Gateway struct {
	Enabled           bool                    `json:"enabled"`
	URL               string                  `json:"url"`
	TTL               string                  `json:"ttl"`
	CertificateSecret string                  `json:"certificateSecret"`
	Issuers           map[string]table.Issuer `json:"issuers"`
}

// GatewayConfig is what valid settings tell the gateway. It lacks the cluster's address.
func (s Settings) GatewayConfig() table.Config {
	config, _ := s.Gateway.config()
	most, _ := duration.Parse(s.MaxTTL)
	config.TTL = min(config.TTL, most).Truncate(time.Second)
	return config
}

func (g Gateway) config() (table.Config, error) {
	config := table.Config{CertificateSecret: cmp.Or(strings.TrimSpace(g.CertificateSecret), GatewayCertificate), Issuers: map[string]table.Issuer{}}
	var errs []error
	var err error
	if config.URL, err = cluster.ParseURL(g.URL); err != nil && (g.Enabled || !blank(g.URL)) {
		errs = append(errs, errors.New("gateway.url: must be the https URL at which clients reach the gateway, with no user, query or fragment"))
	}
	if config.TTL, err = duration.Parse(g.TTL); err != nil {
		errs = append(errs, fmt.Errorf("gateway.ttl: %w", err))
	} else if config.TTL < MinBoundTTL {
		errs = append(errs, fmt.Errorf("gateway.ttl must be at least %s", duration.Format(MinBoundTTL)))
	}
	if name := config.CertificateSecret; name == GatewayCA || len(validation.IsDNS1123Subdomain(name)) > 0 {
		errs = append(errs, errors.New("gateway.certificateSecret: must be the name of a Secret, and not that of the gateway's CA"))
	}
	for _, name := range slices.Sorted(maps.Keys(g.Issuers)) {
		if len(validation.IsValidLabelValue(name)) > 0 || name == "" {
			errs = append(errs, fmt.Errorf("gateway.issuers: %.64q must be a short name, such as github", name))
		} else if config.Issuers[name], err = g.Issuers[name].Tidy(); err != nil {
			errs = append(errs, fmt.Errorf("gateway.issuers.%s.%w", name, err))
		}
	}
	return config, errors.Join(errs...)
}
