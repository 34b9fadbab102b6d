package record

import "time"

// Logins is what a ledger remembers of the tokens that the gateway gives out for a source.
type Logins struct {
	// RevokedAt is when the last revoke annotation was acted on.
	RevokedAt time.Time `json:"revokedAt,omitzero"`
	Anchors   []Login   `json:"anchors,omitempty"`
}

// Login is an anchor, with the widest terms on which a token may have been bound to it.
type Login struct {
	Anchor    string              `json:"anchor"`
	Account   Place               `json:"account"`
	Issuer    string              `json:"issuer"`
	IssuerURL string              `json:"issuerURL"`
	Claims    map[string][]string `json:"claims"`
	TTL       time.Duration       `json:"ttl"`
}
