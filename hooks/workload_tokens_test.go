package hooks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

func workloadGroupYAML(name, account, annotations string) string {
	return fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata: {name: %s, namespace: apps, labels: {latchkey.dev/token: "true"}, annotations: {%s}}
spec: {template: {serviceAccount: %q}}`, name, annotations, account)
}

func vm(annotations string) string { return workloadGroupYAML("vm", "", annotations) }

func consenting(account, groups string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: apps, annotations: {latchkey.dev/workload-groups: %q}}}`, account, groups)
}

func mesh(t *testing.T, state ...string) *harness.Harness {
	return harness.New(t, WorkloadTokens, append(state, servedCRD("workloadgroups.networking.istio.io", "v1"), consenting("default", "*"))...)
}

func joinsMesh(h *harness.Harness, token string) bool { return h.Accepts(token, "istio-ca") }

func vmToken(h *harness.Harness) *corev1.Secret { return h.Secret("apps", "vm-token") }

func TestAWorkloadGroupGetsTheFilesThatIstioReads(t *testing.T) {
	h := mesh(t, vm("")).Run()
	first := vmToken(h)
	require.Equal(t, map[string][]byte{"token": first.Data["token"], "istio-token": first.Data["token"]}, first.Data)
	require.Equal(t, "vm", first.Labels["latchkey.dev/workload-group"])
	require.Equal(t, "2030-01-02T12:00:00Z", first.Annotations["latchkey.dev/expires-at"])

	h.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert, namespace: apps}, data: {root-cert.pem: PEM}}`)
	require.Equal(t, "PEM", string(vmToken(h.Run()).Data["root-cert.pem"]))
	require.True(t, joinsMesh(h, token(first)))
}

func TestConsent(t *testing.T) {
	for groups, served := range map[string]bool{"vm": true, "a, vm,\n": true, " * ": true, "": false, "vm2,v*": false} {
		h := mesh(t, workloadGroupYAML("vm", "app", ""), consenting("app", groups)).Run()
		require.Equal(t, served, vmToken(h) != nil, groups)
	}
}

func TestTheRefusalsCommandKeepsOtherGroupsAndNothingElse(t *testing.T) {
	h := mesh(t, workloadGroupYAML("vm", "app", ""), consenting("app", "db,$(reboot)")).Run()
	require.Contains(t, h.Warnings("vm"), "kubectl annotate --overwrite --field-manager=latchkey -n apps serviceaccount app latchkey.dev/workload-groups=db,vm\n")
}

func TestAudiences(t *testing.T) {
	const settings = `workloadTokens: {audiences: ["mesh/{namespace}/{name}"], allowedAudiences: [vault, "ci/{name}", kubernetes]}`
	for annotation, want := range map[string]string{"": "mesh/apps/vm", "vault, ci/vm": "ci/vm", "ci/{name}": "ci/vm"} {
		h := mesh(t, vm(fmt.Sprintf("latchkey.dev/audiences: %q", annotation))).Settings(settings).Run()
		require.True(t, h.Accepts(token(vmToken(h)), want), annotation)
	}
	for annotation, want := range map[string]string{"ci/other": "AudienceNotAllowed", "vault,kubernetes": "APICredential"} {
		h := mesh(t, vm(fmt.Sprintf("latchkey.dev/audiences: %q", annotation))).Settings(settings).Run()
		require.Nil(t, vmToken(h), annotation)
		require.Contains(t, h.Warnings("vm"), want)
		require.Empty(t, h.Run().Run().Writes)
	}
}

func TestWhatRevokesAWorkloadToken(t *testing.T) {
	for name, tc := range map[string]struct {
		change   func(*harness.Harness)
		reissued bool
	}{
		"withdrawn consent":    {func(h *harness.Harness) { h.Apply(consenting("default", "other")) }, false},
		"another account":      {func(h *harness.Harness) { h.Apply(workloadGroupYAML("vm", "app", ""), consenting("app", "vm")) }, true},
		"a missing account":    {func(h *harness.Harness) { h.Apply(workloadGroupYAML("vm", "../x", "")) }, false},
		"a further audience":   {func(h *harness.Harness) { h.Settings("workloadTokens: {audiences: [istio-ca, vault]}") }, true},
		"a forbidden audience": {func(h *harness.Harness) { h.Apply(vm("latchkey.dev/audiences: vault")) }, false},
		"disabling":            {func(h *harness.Harness) { h.Settings("workloadTokens: {enabled: false}") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			h := mesh(t, vm("")).Run()
			first := token(vmToken(h))
			tc.change(h)
			require.False(t, joinsMesh(h.Run(), first))
			require.Equal(t, tc.reissued, joinsMesh(h, token(vmToken(h))))
			require.Empty(t, h.Run().Writes)
		})
	}
}

func TestInvalidSettingsRevokeNoWorkloadToken(t *testing.T) {
	h := mesh(t, vm("latchkey.dev/audiences: istio-ca")).Run()
	forgetSettings(h)
	h.Settings("workloadTokens: {audiences: []}").After(time.Minute).Run()
	require.Contains(t, h.Warnings("vm"), "workloadTokens.audiences")
	require.True(t, joinsMesh(h, token(vmToken(h))))
}

func TestTenMinutesIsTheLeast(t *testing.T) {
	require.NotNil(t, vmToken(mesh(t, vm("latchkey.dev/ttl: 10m")).Run()))
	require.Contains(t, mesh(t, vm("latchkey.dev/ttl: 599s")).Run().Warnings("vm"), "can have is 10m")
}

func TestRenewalFollowsWhatTheServerGranted(t *testing.T) {
	h := mesh(t, vm("latchkey.dev/ttl: 7d"))
	h.MaxTokenTTL = time.Hour
	require.Empty(t, h.Run().After(26*time.Minute).Run().Writes)
	require.Equal(t, "Due", why(vmToken(h.After(4*time.Minute).Run())))
	require.Equal(t, 1, strings.Count(h.Warnings("vm"), "shortened the lifetime from 7d to 1h"))
}

func TestANamespacesOldestGroupsAreServed(t *testing.T) {
	h := mesh(t, vm("")).Settings("maxPerNamespace: 1")
	h.After(time.Second).Apply(workloadGroupYAML("a-newer", "", ""))
	require.NotNil(t, vmToken(h.Run()))
	require.Contains(t, h.Warnings("a-newer"), "maxPerNamespace")
	require.Len(t, h.Secrets(record.Type), 1)
	require.Empty(t, h.Run().Writes)
}

func TestAnOlderVersionOfIstiosKindIsServed(t *testing.T) {
	h := harness.New(t, WorkloadTokens, servedCRD("workloadgroups.networking.istio.io", "v1alpha3"),
		strings.Replace(vm(""), "/v1", "/v1alpha3", 1), consenting("default", "vm"))
	require.NotNil(t, vmToken(h.Run()))
}

func TestNoBoundTokenIsIssuedThatMaxTTLCouldNotCap(t *testing.T) {
	h := mesh(t, vm("")).Settings("maxTTL: 599s").Run()
	require.Nil(t, vmToken(h))
	require.Contains(t, h.Warnings("vm"), "the setting maxTTL is 9m59s")
}

func TestAForgedRecordHarmsNoNeighbourAndNoOtherNamespace(t *testing.T) {
	h := mesh(t, vm("")).Run()
	victims := []corev1.Secret{*vmToken(h), h.Secrets(record.Type)[0]}
	for _, namespace := range []string{"apps", "elsewhere"} {
		for _, victim := range victims {
			forged := &corev1.Secret{}
			forged.Namespace = "apps"
			require.NoError(t, record.Record{
				ID: record.ID{
					Capability: "workload", Source: record.Source{Kind: "WorkloadGroup", Namespace: namespace, Name: "absent"},
					Secret: record.Place{Namespace: "apps", Name: victim.Name},
				},
				State: rotation.State{Live: true}, Published: record.Published{UID: victim.UID},
			}.Encode(forged))
			h.Put(forged)
		}
	}
	require.NotContains(t, strings.Join(h.Run().Writes, " "), "/elsewhere/")
	for _, victim := range victims {
		require.Equal(t, &victim, h.Secret("apps", victim.Name))
	}
}

func TestWhatIsPastALimitIsRefused(t *testing.T) {
	root := func(size int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert, namespace: apps}, data: {root-cert.pem: %s}}`, strings.Repeat("x", size))
	}
	audiences := func(count int) string {
		return vm(fmt.Sprintf("latchkey.dev/audiences: %q", strings.Repeat("istio-ca,", count)))
	}
	require.NotNil(t, vmToken(mesh(t, audiences(16), root(64<<10)).Run()))
	require.Contains(t, mesh(t, audiences(17)).Run().Warnings("vm"), "more than 16 audiences")
	require.Contains(t, mesh(t, vm(""), root(64<<10+1)).Run().Warnings("vm"), "over 64 KiB")
}
