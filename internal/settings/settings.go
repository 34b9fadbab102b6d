// Package settings reads the module's settings, as openapi/config-values.yaml
// defines them and with its defaults already applied. It imports no client and no SDK.
package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/latchkey-dev/latchkey/internal/cluster"
	"github.com/latchkey-dev/latchkey/internal/duration"
	"github.com/latchkey-dev/latchkey/internal/platform"
	"github.com/latchkey-dev/latchkey/internal/reason"
)

// Settings is the latchkey section of the module's values.
type Settings struct {
	MaxTTL            string           `json:"maxTTL"`
	VerifyInterval    string           `json:"verifyInterval"`
	MaxPerNamespace   int              `json:"maxPerNamespace"`
	RequestsPerSecond int              `json:"requestsPerSecond"`
	Cluster           cluster.Settings `json:"cluster"`
	NodeTokens        NodeTokens       `json:"nodeTokens"`
	WorkloadTokens    WorkloadTokens   `json:"workloadTokens"`
	ClusterAccess     Tokens           `json:"clusterAccess"`
	Invitations       Invitations      `json:"invitations"`
	Registrations     Registrations    `json:"registrations"`

	// Problem is set if the settings are invalid. None of them is then to be acted on.
	// A fault in one capability's lifetimes is in its Policy instead.
	Problem *reason.Problem `json:"-"`
	// Off is true once the whole module has been disabled, whatever the settings say.
	Off bool `json:"-"`
}

// Tokens are the settings that all capabilities with tokens share.
type Tokens struct {
	Enabled     bool   `json:"enabled"`
	TTL         string `json:"ttl"`
	RenewBefore string `json:"renewBefore"`
}

// NodeTokens are the settings for bootstrap tokens.
type NodeTokens struct {
	Tokens
	ExtraGroups []string                    `json:"extraGroups"`
	Approval    Approval                    `json:"approval"`
	Readers     map[string][]rbacv1.Subject `json:"readers"`

	// Unsupported is set if the platform cannot have this Approval.
	Unsupported *reason.Problem `json:"-"`
}

// WorkloadTokens are the settings for the tokens of WorkloadGroups.
type WorkloadTokens struct {
	Tokens
	Audiences        []string `json:"audiences"`
	AllowedAudiences []string `json:"allowedAudiences"`
}

// Invitations are the settings for ClusterInvitations.
type Invitations struct {
	Enabled                     bool   `json:"enabled"`
	SystemRegistrationNamespace string `json:"systemRegistrationNamespace"`
	SystemNamespace             string `json:"systemNamespace"`
}

// Registrations are the settings for the registration broker.
type Registrations struct {
	Enabled    bool   `json:"enabled"`
	DefaultURL string `json:"defaultURL"`
}

// Approval says who decides on a joining kubelet's certificate request.
type Approval string

// The approval modes.
const (
	NewNodesOnly Approval = "NewNodesOnly"
	Always       Approval = "Always"
	Manual       Approval = "Manual"
)

const (
	// With fewer, a full set of workers could not finish their jobs in time.
	minRequestsPerSecond = 100
	// fallbackVerifyInterval keeps credentials checked while the settings are invalid.
	fallbackVerifyInterval = 10 * time.Minute
)

var bootstrapGroup = regexp.MustCompile(`^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$`)

// Parse reads the settings from JSON values. It checks again what the schema
// does, because after a restart addon-operator passes on what it had refused.
func Parse(values []byte) Settings {
	var section struct {
		Settings
		Internal json.RawMessage `json:"internal"`
		Registry json.RawMessage `json:"registry"`
	}
	unknown, err := strictjson.UnmarshalStrict(values, &section)
	if err = errors.Join(append(unknown, err)...); err == nil {
		err = section.validate()
	}
	if err != nil {
		return Settings{Problem: reason.InvalidSettings.Because("Latchkey's settings are invalid: %v", err)}
	}
	return section.Settings
}

// On returns the settings with what a platform cannot have marked as such.
func (s Settings) On(p platform.Platform) Settings {
	if p.ApproverStalls && s.NodeTokens.Approval == Manual {
		s.NodeTokens.Unsupported = reason.InvalidSettings.Because("nodeTokens.approval cannot be Manual here, because a request that " +
			"waits for a person would stall the platform's own approver, which every kubelet depends on: use NewNodesOnly")
	}
	return s
}

func (s Settings) validate() error {
	errs := []error{s.Cluster.Validate()}
	if _, err := duration.Parse(s.MaxTTL); err != nil {
		errs = append(errs, fmt.Errorf("maxTTL: %w", err))
	}
	if _, err := duration.Parse(s.VerifyInterval); err != nil {
		errs = append(errs, fmt.Errorf("verifyInterval: %w", err))
	}
	if s.MaxPerNamespace < 1 {
		errs = append(errs, errors.New("maxPerNamespace: the least is 1"))
	}
	if s.RequestsPerSecond < minRequestsPerSecond {
		errs = append(errs, fmt.Errorf("requestsPerSecond: the least is %d", minRequestsPerSecond))
	}
	if !slices.Contains([]Approval{NewNodesOnly, Always, Manual}, s.NodeTokens.Approval) {
		errs = append(errs, fmt.Errorf("nodeTokens.approval: %q is not NewNodesOnly, Always or Manual", s.NodeTokens.Approval))
	}
	for _, group := range s.NodeTokens.ExtraGroups {
		if !bootstrapGroup.MatchString(group) {
			errs = append(errs, fmt.Errorf("nodeTokens.extraGroups: %q does not match %s", group, bootstrapGroup))
		}
	}
	if len(validation.IsDNS1123Label(s.Invitations.SystemRegistrationNamespace)) > 0 {
		errs = append(errs, errors.New("invitations.systemRegistrationNamespace: must be the name of a namespace"))
	}
	if len(validation.IsDNS1123Label(s.Invitations.SystemNamespace)) > 0 {
		errs = append(errs, errors.New("invitations.systemNamespace: must be the name of a namespace"))
	}
	if _, err := cluster.ParseURL(s.Registrations.DefaultURL); err != nil && !blank(s.Registrations.DefaultURL) {
		errs = append(errs, fmt.Errorf("registrations.defaultURL: %w", err))
	}
	// A token with no audience gets the API server's.
	if audiences := s.WorkloadTokens.Audiences; len(audiences) == 0 || slices.ContainsFunc(audiences, blank) {
		errs = append(errs, errors.New("workloadTokens.audiences: give at least one, and none that is empty"))
	}
	return errors.Join(errs...)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// VerifyEvery is the verifyInterval setting.
func (s Settings) VerifyEvery() time.Duration {
	if interval, err := duration.Parse(s.VerifyInterval); err == nil {
		return interval
	}
	return fallbackVerifyInterval
}
