// Package settings reads the module's settings, as openapi/config-values.yaml
// defines them and with its defaults already applied. It imports no client and no SDK.
package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings/duration"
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
	Gateway           Gateway          `json:"gateway"`

	// Mistake is set if the settings have any fault. They are then in force only if there have never been better ones.
	Mistake *reason.Problem `json:"-"`
	// Problem is set too, and all else is zero, unless each fault is one capability's and so in its Policy.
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
	// RootCertConfigMap is empty in the settings that an earlier release has kept, which means Istio's default.
	RootCertConfigMap string `json:"rootCertConfigMap"`
}

// Invitations are the settings for ClusterInvitations.
type Invitations struct {
	Enabled                     bool   `json:"enabled"`
	SystemRegistrationNamespace string `json:"systemRegistrationNamespace"`
	SystemNamespace             string `json:"systemNamespace"`
}

// Registrations are the settings for entrypoint Secrets and their Registrations.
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
	// fallbackVerifyInterval keeps credentials checked while there have been no valid settings.
	fallbackVerifyInterval = 10 * time.Minute
)

var bootstrapGroup = regexp.MustCompile(`^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$`)

// Rules are what settings are checked against, beside their own form.
type Rules struct {
	platform.Platform
	// Policies has each capability's reading of its own section.
	Policies []func(Settings) Policy
}

// Parse reads the settings from JSON values. It checks again what the schema
// does, because after a restart addon-operator passes on what it had refused.
func Parse(values []byte, rules Rules) Settings {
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
		return Invalid(err)
	}
	s := section.Settings
	if rules.ApproverStalls && s.NodeTokens.Approval == Manual {
		s.NodeTokens.Unsupported = reason.InvalidSettings.Because("nodeTokens.approval cannot be Manual here, because a request that " +
			"waits for a person would stall the platform's own approver, which every kubelet depends on: use NewNodesOnly")
	}
	if err := s.checkPolicies(rules.Policies); err != nil {
		s.Mistake = Invalid(err).Mistake
	}
	return s
}

// Invalid is the settings that have this fault, and of which nothing can be used.
func Invalid(fault error) Settings {
	problem := reason.InvalidSettings.Because("Latchkey's settings are invalid: %s", strings.ReplaceAll(fault.Error(), "\n", "; "))
	return Settings{Mistake: problem, Problem: problem}
}

func (s Settings) validate() error {
	_, gatewayErr := s.Gateway.config()
	errs := []error{s.Cluster.Validate(), s.NodeTokens.validate(), gatewayErr}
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
	if len(validation.IsDNS1123Label(s.Invitations.SystemRegistrationNamespace)) > 0 {
		errs = append(errs, errors.New("invitations.systemRegistrationNamespace: must be the name of a namespace"))
	}
	if len(validation.IsDNS1123Label(s.Invitations.SystemNamespace)) > 0 {
		errs = append(errs, errors.New("invitations.systemNamespace: must be the name of a namespace"))
	}
	if _, err := cluster.ParseURL(s.Registrations.DefaultURL); err != nil && !blank(s.Registrations.DefaultURL) {
		errs = append(errs, fmt.Errorf("registrations.defaultURL: %w", err))
	}
	if name := s.WorkloadTokens.RootCertConfigMap; name != "" && len(validation.IsDNS1123Subdomain(name)) > 0 {
		errs = append(errs, errors.New("workloadTokens.rootCertConfigMap: must be the name of a ConfigMap"))
	}
	// A token with no audience gets the API server's.
	if audiences := s.WorkloadTokens.Audiences; len(audiences) == 0 || slices.ContainsFunc(audiences, blank) {
		errs = append(errs, errors.New("workloadTokens.audiences: give at least one, and none that is empty"))
	}
	return errors.Join(errs...)
}

func (n NodeTokens) validate() error {
	var errs []error
	if !slices.Contains([]Approval{NewNodesOnly, Always, Manual}, n.Approval) {
		errs = append(errs, fmt.Errorf("nodeTokens.approval: %q is not NewNodesOnly, Always or Manual", n.Approval))
	}
	for _, group := range n.ExtraGroups {
		if !bootstrapGroup.MatchString(group) {
			errs = append(errs, fmt.Errorf("nodeTokens.extraGroups: %q does not match %s", group, bootstrapGroup))
		}
	}
	for _, group := range slices.Sorted(maps.Keys(n.Readers)) {
		if slices.ContainsFunc(n.Readers[group], unbindable) {
			errs = append(errs, fmt.Errorf("nodeTokens.readers.%s: each must be a User, a Group or a ServiceAccount, with a valid name", group))
		}
	}
	return errors.Join(errs...)
}

// unbindable reports whether the API server would refuse a binding with this subject, and so fail Helm.
func unbindable(subject rbacv1.Subject) bool {
	if subject.Kind == rbacv1.ServiceAccountKind {
		return len(validation.IsDNS1123Subdomain(subject.Name)) > 0
	}
	return subject.Name == "" || (subject.Kind != rbacv1.UserKind && subject.Kind != rbacv1.GroupKind)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// VerifyEvery is the verifyInterval setting.
func (s Settings) VerifyEvery() time.Duration {
	if interval, err := duration.Parse(s.VerifyInterval); err == nil {
		return interval
	}
	return fallbackVerifyInterval
}
