package hooks

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/harness"
	"github.com/latchkey-dev/latchkey/testing/pki"
)

func newCA() string {
	authority, err := pki.NewAuthority("test")
	if err != nil {
		panic(err)
	}
	return string(authority.Cert)
}

var testCA = sync.OnceValue(newCA)

func rootCA(bundle string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: kube-system}, data: {ca.crt: %q}}`, bundle)
}

// endpoints are two API servers, of which the first has been chosen on either platform.
var endpoints = endpointSlice + "\n---\n" + guessed("latchkey") + "\n---\n" + guessed("d8-latchkey")

func guessed(namespace string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: latchkey-address, namespace: %s}, data: {server: "https://192.0.2.1:6443"}}`, namespace)
}

const endpointSlice = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: kubernetes, namespace: default}
addressType: IPv4
ports: [{port: 6443}]
endpoints: [{addresses: [192.0.2.2]}, {addresses: [192.0.2.1]}]`

func token(published *corev1.Secret) string {
	if inValues, _ := (invitation.Format{}).Token(published.Data); inValues.Reveal() != "" {
		return inValues.Reveal()
	}
	return string(published.Data["token"])
}

func why(published *corev1.Secret) string { return published.Annotations["latchkey.dev/reason"] }

func servedCRD(name, version string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec: {versions: [{name: %s, served: true}]}
status: {conditions: [{type: Established, status: "True"}]}`, name, version)
}

// inForce is a kind's admission policy, known to be in force since before any test begins.
func inForce(name string) string {
	return fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s, uid: policy}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s, uid: binding}}
---
%s`, name, enforcedSince(name, "2030-01-01T11:59:59Z"))
}

func enforcedSince(name, since string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: latchkey}, data: {policy: policy, binding: binding/1, since: %q}}`, name, since)
}

var (
	allHooks = All(harness.Capabilities)

	Discovery, Installation, Admission, Disable = named("discovery"), named("installation"), named("admission"), named("disable")
	NodeTokens, NodeApproval, WorkloadTokens    = named("node-tokens"), named("node-approval"), named("workload-tokens")
	ClusterAccess, RemoteAccess                 = named("cluster-access"), named("remote-access")
	NamespacedAccess, Gateway                   = named("namespaced-access"), named("gateway")
	Invitations, Registrations                  = named("invitations"), named("registrations")
)

func named(name string) binding.Hook {
	return allHooks[slices.IndexFunc(allHooks, func(h binding.Hook) bool { return h.Name == name })]
}

func believed(stored *corev1.Secret) (record.Record, bool) {
	rec, isRecord := harness.Capabilities.Stores(harness.Namespace).Believed(stored, stored.Type)
	return rec.Record, isRecord
}
