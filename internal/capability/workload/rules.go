package workload

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/annotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/internal/settings"
)

// These bound what one tenant's objects cost every run.
const (
	MaxRootCert  = 64 << 10
	MaxConsent   = 4 << 10
	maxAudiences = 16
	// maxQuoted is the most names that a refusal repeats in its command.
	maxQuoted = 20
)

// Consent refuses a group that the account's annotation does not name.
// Without that, whoever may write a WorkloadGroup could be any account.
func Consent(account record.Place, consent, group string) *reason.Problem {
	named := 0
	for name := range strings.FieldsFuncSeq(consent, annotation.Separates) {
		if name == "*" || name == group {
			return nil
		}
		named++
	}
	if named > maxQuoted {
		return reason.NoConsent.Because("ServiceAccount %q has not consented: add %s to its annotation %s", account.Name, group, v1alpha1.AnnotationWorkloadGroups)
	}
	// People paste this command, so it keeps only valid names.
	others := slices.DeleteFunc(annotation.List(consent), func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 })
	slices.Sort(others)
	// Flux undoes the edits of managers whose names start with kubectl.
	return reason.NoConsent.Because(
		"ServiceAccount %q has not consented: kubectl annotate --overwrite --field-manager=%s -n %s serviceaccount %s %s=%s",
		account.Name, v1alpha1.ManagedBy, account.Namespace, account.Name,
		v1alpha1.AnnotationWorkloadGroups, strings.Join(append(others, group), ","))
}

// Audiences returns those that the group chose, or else the default ones.
func Audiences(config settings.WorkloadTokens, group record.Source, chosen []string) ([]string, *reason.Problem) {
	expand := func(audiences []string) []string {
		expanded := make([]string, len(audiences))
		for i, audience := range audiences {
			expanded[i] = strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(audience), "{namespace}", group.Namespace), "{name}", group.Name)
		}
		slices.Sort(expanded)
		return slices.Compact(expanded)
	}
	if len(chosen) == 0 {
		return expand(config.Audiences), nil
	}
	if len(chosen) > maxAudiences {
		return nil, reason.AudienceNotAllowed.Because("annotation %s has more than %d audiences: remove some", v1alpha1.AnnotationAudiences, maxAudiences)
	}
	audiences, allowed := expand(chosen), expand(slices.Concat(config.Audiences, config.AllowedAudiences))
	for _, audience := range audiences {
		if !slices.Contains(allowed, audience) {
			return nil, reason.AudienceNotAllowed.Because("annotation %s has %.100q: choose from %s, or add it to workloadTokens.allowedAudiences",
				v1alpha1.AnnotationAudiences, audience, strings.Join(allowed, ", "))
		}
	}
	return audiences, nil
}
