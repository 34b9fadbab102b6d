// Package table is what the hooks give the gateway, in ConfigMaps of the module's
// namespace: its configuration, and an entry for each access that can be logged in to.
// It imports no client.
package table

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

const (
	// Name is that of the gateway's ServiceAccount, of its Service, and of the ConfigMap with its Config.
	Name = "latchkey-gateway"
	// KeyConfig has the Config, as JSON.
	KeyConfig = "config"
	// KeyEntry has an Entry, as JSON.
	KeyEntry = "entry"

	// AnchorPrefix starts the name of every Secret that a token from the gateway is bound to.
	AnchorPrefix = "latchkey-login-"
)

// Config is the gateway's part of the settings in force.
type Config struct {
	// URL is the audience of every proof.
	URL string `json:"url"`
	// TTL is the most that the admission policy allows.
	TTL     time.Duration     `json:"ttl"`
	Issuers map[string]Issuer `json:"issuers"`
	// CertificateSecret has the serving certificate.
	CertificateSecret string `json:"certificateSecret"`
	// Server and CA lead to the API server.
	Server string `json:"server"`
	CA     []byte `json:"ca,omitempty"`
}

// Entry is an access that is admitted and live.
type Entry struct {
	Access exchange.Access `json:"access"`
	UID    types.UID       `json:"uid"`
	// Account is whose tokens it gives.
	Account types.NamespacedName `json:"account"`
	// Namespace is set if it has its rights in just one.
	Namespace string        `json:"namespace,omitempty"`
	TTL       time.Duration `json:"ttl"`
	Deadline  time.Time     `json:"deadline,omitzero"`
	// RevokedAt is when it was last revoked. A proof has to be younger.
	RevokedAt time.Time `json:"revokedAt,omitzero"`
	Logins    []Login   `json:"logins"`
}

// EntryName is the only name at which an access's entry is believed.
func EntryName(access exchange.Access) string {
	return naming.Unique("latchkey-logins-"+access.Name, access.String())
}

// Login is one of an access's logins.
type Login struct {
	// IssuerURL is what the name Issuer stood for when the login was checked.
	Issuer    string `json:"issuer"`
	IssuerURL string `json:"issuerURL"`
	Claims    Claims `json:"claims"`
	// Anchor and AnchorUID are the Secret beside the account that the login's tokens are bound to.
	Anchor    string    `json:"anchor"`
	AnchorUID types.UID `json:"anchorUID"`
}
