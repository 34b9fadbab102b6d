package capability

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/credential"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// Cluster is a cluster as the plugin sees it: from outside, with a user's own rights.
type Cluster struct {
	API kube.API
	// Home is the module's namespace.
	Home string
}

// Description is who a source's tokens are, and what they may do.
type Description struct {
	// Identity is by default the subject of the current token.
	Identity string
	Rights   []string
	// Target is set if they are another cluster's.
	Target *TargetDescription
}

// TargetDescription is how Latchkey reaches another cluster.
type TargetDescription struct {
	Server string `json:"server"`
	// RenewerLifetime is what the target granted. An outage is survived if it is shorter than
	// SurvivesOutage, whenever it begins, or if it is over by RenewerExpiresAt.
	RenewerLifetime  string    `json:"renewerLifetime,omitempty"`
	SurvivesOutage   string    `json:"survivesOutage,omitempty"`
	RenewerExpiresAt time.Time `json:"renewerExpiresAt,omitzero"`
}

// Plugin has the parts that only some capabilities need. Each may be nil.
type Plugin struct {
	// Tracer is for tokens that are not bound to a record in this cluster.
	Tracer Tracer
	// Forecast returns what the settings make of a token's identity, and any reason in them to stop it.
	Forecast func(object *unstructured.Unstructured, under settings.Settings, serverVersion string) (identity []string, stop *reason.Problem)
	// ForecastLogins returns any reason in the settings to revoke tokens that logins have got.
	ForecastLogins func(given record.Logins, under settings.Settings) reason.Reason
	// Ended is an error if the source gets no more tokens, whatever is asked of it.
	Ended func(object *unstructured.Unstructured, now time.Time) error
	// EndsAt is when that will be so. It is zero for a source with no end.
	EndsAt func(*unstructured.Unstructured) time.Time
	// RevocationDone reports whether the one with this value has also reached what no Secret shows.
	RevocationDone func(object *unstructured.Unstructured, value string) bool

	// TokenObjects lists the tokens that are objects of their own, for a purge to delete.
	TokenObjects func(context.Context, Cluster) ([]client.Object, error)
	// PurgeRemote removes all that one source has, in its target too. It returns what abandoning has left there.
	PurgeRemote func(ctx context.Context, view *credential.View, of record.Source, abandon bool) (left *reason.Problem, err error)
	// AfterPurge ends what the purged tokens have begun.
	AfterPurge func(context.Context, Cluster) error
}

// Tracer finds the source of a token.
type Tracer interface {
	// Matches goes by the token's form or its claims alone.
	Matches(secret.Value) bool
	// Trace returns as much as it has found, also with an error.
	Trace(context.Context, Cluster, secret.Value) (Origin, error)
	// MadeHere reports whether a refusal is the last word on the token.
	MadeHere(context.Context, Cluster, Origin, secret.Value) bool
}

// Origin is what is known of where a token came from.
type Origin struct {
	// Latchkey is true if the token is, or by its claims was, Latchkey's.
	Latchkey bool `json:"latchkey"`
	// Source is nil if that is gone or not known.
	Source     *record.Source      `json:"source,omitempty"`
	Capability v1alpha1.Capability `json:"capability,omitempty"`
	// Subject is who the token says that it is.
	Subject   string    `json:"subject,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	// TokenID is set for a token from the gateway, whose log has the login under it.
	TokenID string `json:"tokenID,omitempty"`

	// Secret is where the token was published, if that is known.
	Secret record.Place `json:"-"`
}

// Claimed is the origin that a ServiceAccount token gives itself.
func Claimed(claims satoken.Claims) Origin {
	origin := Origin{Subject: claims.Subject}
	if claims.ExpiresAt > 0 {
		origin.ExpiresAt = time.Unix(claims.ExpiresAt, 0).UTC()
	}
	return origin
}
