package e2e

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/process"
)

// code makes a secret, and teaches it to the leak check.
func (c cluster) code() string {
	code := "code-" + rand.Text()
	c.leaks.Add("a code or a certificate", code)
	return code
}

func (c cluster) entrypoint(name, format string, args ...any) {
	c.t.Helper()
	c.apply(`{apiVersion: v1, kind: Secret, metadata: {name: `+name+`, namespace: `+home+`, labels: {latchkey.dev/registration-entrypoint: "true"}},
  stringData: {`+format+`}}`, args...)
}

func (c cluster) registrations(entrypoint string) []v1alpha1.Registration {
	c.t.Helper()
	var list v1alpha1.RegistrationList
	require.NoError(c.t, c.List(c.t.Context(), &list))
	return slices.DeleteFunc(list.Items, func(r v1alpha1.Registration) bool {
		return r.Annotations["latchkey.dev/source"] != "Secret/"+home+"/"+entrypoint
	})
}

// registration waits until an entrypoint has just one Registration, in this mode.
func (c cluster) registration(entrypoint string, mode v1alpha1.RegistrationMode) v1alpha1.Registration {
	c.t.Helper()
	var found []v1alpha1.Registration
	c.eventually("one Registration", func() bool {
		found = c.registrations(entrypoint)
		return len(found) == 1 && found[0].Spec.Mode == mode && found[0].DeletionTimestamp == nil
	})
	return found[0]
}

func registrationLifecycle(c cluster) {
	dir := c.t.TempDir()
	require.NoError(c.t, exec.CommandContext(c.t.Context(), "go", "build", "-o", dir, example("consumer")).Run())
	var consumer *process.Process
	startConsumer := func() {
		var err error
		consumer, err = process.Start(filepath.Join(dir, "log"), []string{"KUBECONFIG=" + c.Kubeconfig}, filepath.Join(dir, "consumer"))
		require.NoError(c.t, err)
	}
	registered := func(registration v1alpha1.Registration, status string) {
		c.kubectl("wait", "registration.latchkey.dev/"+registration.Name, "--for=condition=Registered="+status, "--timeout="+patience.String())
	}
	startConsumer()
	defer func() { _ = consumer.Stop(syscall.SIGKILL) }()

	code := c.code()
	c.entrypoint("vendor", "regCode: %s", code)
	first := c.registration("vendor", "online")
	registered(first, "True")
	c.awaitReady("registration.latchkey.dev/" + first.Name)

	// While the consumer is away, its finalizer holds the old Registration and its code.
	_ = consumer.Stop(syscall.SIGKILL)
	c.entrypoint("vendor", "regCode: %s", c.code())
	c.eventually("the new beside the old", func() bool {
		both := c.registrations("vendor")
		return len(both) == 2 && (both[0].DeletionTimestamp != nil || both[1].DeletionTimestamp != nil)
	})
	held := c.secret(home, first.Spec.RegistrationRequest.RegistrationCodeSecretRef.Name)
	require.NoError(c.t, c.Delete(c.t.Context(), held))
	require.Equal(c.t, code, string(c.secret(home, held.Name).Data["regCode"]))
	startConsumer()
	require.NotEqual(c.t, first.Name, c.registration("vendor", "online").Name)
	c.gone(held)

	c.entrypoint("vendor", "registrationType: offline")
	offline := c.registration("vendor", "offline")
	registered(offline, "False")
	c.kubectl("label", "registration.latchkey.dev/"+offline.Name, "vendor=mine")
	c.entrypoint("vendor", "registrationType: offline, certificate: %s", c.code())
	registered(offline, "True")
	late := c.registration("vendor", "offline")
	require.Equal(c.t, offline.UID, late.UID)
	require.Equal(c.t, "mine", late.Labels["vendor"])
	require.NotEqual(c.t, offline.Labels[v1alpha1.LabelContentHash], late.Labels[v1alpha1.LabelContentHash])

	c.entrypoint("vendor", "registrationType: sideways")
	c.awaitEvent("vendor", "InvalidEntrypoint", "registrationType")
	require.Equal(c.t, late.Spec, c.registration("vendor", "offline").Spec)

	c.kubectl("delete", "-n", home, "secret/vendor")
	c.eventually("the clean-up", func() bool { return len(c.registrations("vendor"))+len(c.madeFor("Secret/"+home+"/vendor")) == 0 })
	said, err := os.ReadFile(filepath.Join(dir, "log"))
	require.NoError(c.t, err)
	for _, name := range []string{first.Name, late.Name} {
		require.Contains(c.t, string(said), "deregistering "+name+" with 31 bytes")
	}
}

// restoredRegistration brings the Registration back first, and then the rest in any order, while Latchkey runs.
func restoredRegistration(c cluster) {
	before := c.registration("lasting", "offline")
	c.stop()
	backup := []client.Object{c.secret(home, "lasting")}
	for _, found := range c.secrets(home, nil) {
		if found.Annotations["latchkey.dev/source"] == "Secret/"+home+"/lasting" {
			backup = append(backup, &found)
		}
	}
	require.Len(c.t, backup, 4)
	mathrand.New(mathrand.NewPCG(1, 0)).Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
	backup = append([]client.Object{&before}, backup...)
	for _, object := range backup {
		require.NoError(c.t, c.Delete(c.t.Context(), object))
	}
	c.start("")
	for _, object := range backup {
		object.SetUID("")
		object.SetResourceVersion("")
		// A restore skips what exists by then.
		require.NoError(c.t, client.IgnoreAlreadyExists(c.Create(c.t.Context(), object)))
		c.awaitTicks("registrations", 1)
	}
	c.awaitReady("registration.latchkey.dev/" + before.Name)
	require.Equal(c.t, before.UID, c.registration("lasting", "offline").UID)
}
