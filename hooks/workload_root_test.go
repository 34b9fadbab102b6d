package hooks

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/settings"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

const (
	istiosName = "istio-ca-root-cert"
	ownName    = "workloadTokens: {rootCertConfigMap: own-root}"
)

func meshRoot(name, pem string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: apps}, data: {root-cert.pem: %q}}", name, pem)
}

func publishedRoot(h *harness.Harness) string { return string(vmToken(h).Data["root-cert.pem"]) }

func TestTheRootComesFromTheConfigMapThatTheSettingsName(t *testing.T) {
	elsewhere := strings.Replace(meshRoot("own-root", "another namespace's"), "apps", "other", 1)
	h := mesh(t, vm(""), meshRoot(istiosName, "Istio's"), elsewhere).Settings(ownName).Settle()
	require.Empty(t, publishedRoot(h))
	h.Apply(meshRoot("own-root", "own"))
	require.Equal(t, "own", publishedRoot(h.Settle()))
	require.Equal(t, "Istio's", publishedRoot(h.Settings("").Settle()))
}

func TestANameThatNoConfigMapCanHaveIsAMistake(t *testing.T) {
	h := mesh(t, vm("")).Settings("workloadTokens: {rootCertConfigMap: 'a,b'}").Run()
	require.Contains(t, h.Warnings("vm"), "workloadTokens.rootCertConfigMap: must be the name of a ConfigMap")
}

func TestSettingsThatWereKeptWithoutTheNameMeanIstios(t *testing.T) {
	h := mesh(t, meshRoot(istiosName, "PEM")).Run()
	kept := harness.Find[corev1.ConfigMap](h, harness.Namespace, settings.KeptName)
	before, after, found := strings.Cut(kept.Data["settings"], `,"rootCertConfigMap":"istio-ca-root-cert"`)
	require.True(t, found)
	kept.Data["settings"] = before + after
	h.Put(kept)
	h.Apply(vm(""))
	require.Equal(t, "PEM", publishedRoot(h.Settings("maxTTL: never").Settle()))
}

func TestARootOutlastsItsConfigMap(t *testing.T) {
	for name, lose := range map[string]func(*harness.Harness){
		"deleted":                     func(h *harness.Harness) { h.Remove(meshRoot(istiosName, "")) },
		"emptied":                     func(h *harness.Harness) { h.Apply(meshRoot(istiosName, "")) },
		"not yet there by a new name": func(h *harness.Harness) { h.Settings(ownName) },
	} {
		t.Run(name, func(t *testing.T) {
			h := mesh(t, vm(""), meshRoot(istiosName, "PEM")).Settle()
			lose(h)
			require.Empty(t, h.Run().Writes)
			for _, change := range []func(){
				func() { h.After(12 * time.Hour) },
				func() { h.Apply(vm("latchkey.dev/rotate: '1'")) },
				func() { h.Apply(vm("latchkey.dev/revoke: '1'")) },
				func() { h.Apply(vm("latchkey.dev/ttl: 1h")) },
				func() { h.Apply(vm("latchkey.dev/suspend: 'true'")); h.Settle().Apply(vm("")) },
				func() { edit(h, "token", "edited") },
			} {
				before := token(vmToken(h))
				change()
				require.NotEqual(t, before, token(vmToken(h.Settle())))
				require.True(t, joinsMesh(h, token(vmToken(h))))
				require.Equal(t, "PEM", publishedRoot(h))
			}
			h.Apply(meshRoot(istiosName, "PEM"))
			require.Empty(t, h.Settings("").Run().Writes, "the same root is no news")
			h.Apply(meshRoot(istiosName, "next"))
			require.Equal(t, "next", publishedRoot(h.Settle()))
		})
	}
}

func edit(h *harness.Harness, key, value string) {
	published := vmToken(h)
	published.Data[key] = []byte(value)
	h.Put(published)
}

func TestARootThatIsLostFromTheSecretTooReturnsWithItsConfigMap(t *testing.T) {
	for name, spoil := range map[string]func(*harness.Harness){
		"an edit is not kept": func(h *harness.Harness) { edit(h, "root-cert.pem", "forged") },
		"a deleted Secret":    func(h *harness.Harness) { h.Delete(vmToken(h)) },
	} {
		t.Run(name, func(t *testing.T) {
			h := mesh(t, vm(""), meshRoot(istiosName, "PEM")).Settle()
			h.Remove(meshRoot(istiosName, ""))
			spoil(h)
			require.NotContains(t, vmToken(h.Settle()).Data, "root-cert.pem")
			require.True(t, joinsMesh(h, token(vmToken(h))))

			h.Apply(meshRoot(istiosName, "PEM"))
			require.Equal(t, "PEM", publishedRoot(h.Settle()))
		})
	}
}
