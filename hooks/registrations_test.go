package hooks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

// enter writes the entrypoint from keys and values in turn, and runs the hook.
func enter(h *harness.Harness, pairs ...string) []v1alpha1.Registration {
	entrypoint := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "latchkey", Name: "vendor", Labels: map[string]string{"latchkey.dev/registration-entrypoint": "true"}},
		Data:       map[string][]byte{},
	}
	for i := 0; i < len(pairs); i += 2 {
		entrypoint.Data[pairs[i]] = []byte(pairs[i+1])
	}
	h.Put(entrypoint)
	var list v1alpha1.RegistrationList
	h.Run().List(&list)
	return list.Items
}

func TestTheSecretsExistBeforeTheRegistrationAndTheNewBeforeTheOldGoes(t *testing.T) {
	h := harness.New(t, Registrations).Settings("registrations: {defaultURL: 'https://vendor.example.com'}")
	old := enter(h, "regCode", "one")[0]
	require.Equal(t, "https://vendor.example.com", old.Spec.RegistrationRequest.RegistrationAPIURL)

	both := enter(h, "regCode", "two")
	require.Regexp(t, "create Secret/latchkey/registration-code-.*create Registration/.*delete Registration/"+old.Name, strings.Join(h.Writes, " "))
	require.Equal(t, "two", string(h.Secret("latchkey", both[0].Spec.RegistrationRequest.RegistrationCodeSecretRef.Name).Data["regCode"]))
	require.NotContains(t, h.Writes, "update Secret/latchkey/vendor")
	require.Empty(t, h.Run().Run().Writes)
}

func TestTheOldRegistrationStaysIfTheNewCannotBeMade(t *testing.T) {
	h := harness.New(t, Registrations)
	old := enter(h, "regCode", "one")
	h.Refuse = forbid("create Registration")
	require.Equal(t, old, enter(h, "regCode", "two"))
	require.Contains(t, h.Warnings("vendor"), "denied by policy")
}

func TestHowAnEntrypointIsTypedChangesNothing(t *testing.T) {
	h := harness.New(t, Registrations)
	clean := enter(h, "regCode", "one", "registrationUrl", "https://a")
	require.Equal(t, clean, enter(h, "regCode", " one\r\n", "registrationURL", "https://a\n", "registrationType", "Online\n"))
	require.Empty(t, h.Writes)
}

func TestAnInvalidEditNamesTheKeyAndKeepsTheLastGoodRegistration(t *testing.T) {
	for want, pairs := range map[string][]string{
		"key regCode is required":              {"regCode", "\n"},
		"key registrationType must be":         {"regCode", "SECRET", "registrationType", "SECRET"},
		"key registrationUrl must be an https": {"regCode", "SECRET", "registrationUrl", "http://SECRET"},
		"key regCode is there twice":           {"regCode", "SECRET", "regcode", "SECRET"},
		"key certificate is longer than":       {"registrationType", "offline", "certificate", strings.Repeat("x", 128<<10+1)},
	} {
		h := harness.New(t, Registrations)
		good := enter(h, "regCode", "one")
		code := h.Secret("latchkey", good[0].Spec.RegistrationRequest.RegistrationCodeSecretRef.Name)
		h.Delete(code)

		require.Equal(t, good, enter(h, pairs...), want)
		require.Contains(t, h.Warnings("vendor"), want)
		require.NotContains(t, h.Warnings("vendor"), "SECRET")
		require.Equal(t, code.Data, h.Secret("latchkey", code.Name).Data)
		require.Empty(t, h.Run().Writes)
	}
}

func TestTheSameCodeHashesDifferentlyForEachEntrypoint(t *testing.T) {
	first, second := enter(harness.New(t, Registrations), "regCode", "one"), enter(harness.New(t, Registrations), "regCode", "one")
	require.NotEqual(t, first[0].Name, second[0].Name)
}

func TestAConsumersOwnReadyIsKept(t *testing.T) {
	h := harness.New(t, Registrations)
	registration := enter(h, "regCode", "one")[0]
	require.Equal(t, "SecretsInPlace", registration.Status.Conditions[0].Reason)
	registration.Status.Conditions[0].Reason = "Rejected"
	h.PutStatus(&registration)
	require.Equal(t, "Rejected", enter(h, "regCode", "one")[0].Status.Conditions[0].Reason)
}

func TestDisablingRegistrationsOrBreakingTheirSettingsDeletesNothing(t *testing.T) {
	for _, settings := range []string{"registrations: {enabled: false}", "registrations: {defaultURL: 'ftp://a'}"} {
		h := harness.New(t, Registrations)
		before := enter(h, "regCode", "one")
		forgetSettings(h)
		require.Equal(t, before, enter(h.Settings(settings), "regCode", "two"))
	}
}
