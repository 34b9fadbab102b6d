package hooks

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/capability/access"
	"github.com/latchkey-dev/latchkey/internal/capability/access/namespaced"
	"github.com/latchkey-dev/latchkey/internal/capability/access/remote"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
	"github.com/latchkey-dev/latchkey/internal/capability/node"
	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/testing/example"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

// subject is one capability with one source, for the behaviour that all of them share.
type subject struct {
	name   string
	start  func(t *testing.T, state ...string) *harness.Harness
	source func(annotations string) string
	secret record.Place
	works  func(h *harness.Harness, token string) bool
}

// fixtures are for the capabilities that take more than their descriptor's Example.
var fixtures = map[v1alpha1.Capability][]subject{
	node.Name:     {{"worker", nodes, worker, record.Place{Namespace: "latchkey", Name: "join-worker"}, (*harness.Harness).LogsIn}},
	workload.Name: {{"vm", mesh, vm, record.Place{Namespace: "apps", Name: "vm-token"}, joinsMesh}},
	// In Deckhouse these two have their accounts apart from their records.
	access.Name: {
		{"ci", accesses, ci, record.Place{Namespace: "ci", Name: "deploy"}, (*harness.Harness).LogsIn},
		{"ci", deckhouseAccesses, ci, record.Place{Namespace: "ci", Name: "deploy"}, (*harness.Harness).LogsIn},
	},
	namespaced.Name: {{"deploy", team, deploy, record.Place{Namespace: "apps", Name: "deploy"}, (*harness.Harness).LogsIn}},
	invitation.Name: {
		{"edge", fleet, edge, record.Place{Namespace: "fleet", Name: "edge"}, (*harness.Harness).LogsIn},
		{"edge", deckhouseFleet, edge, record.Place{Namespace: "fleet", Name: "edge"}, (*harness.Harness).LogsIn},
	},
	remote.Name: {
		{"ci", withTarget, func(annotations string) string { return remoteCI(annotations, false) }, record.Place{Namespace: "ci", Name: "deploy"}, logsInThere},
		{"ci", withTarget, func(annotations string) string { return remoteCI(annotations, true) }, record.Place{Namespace: "ci", Name: "deploy"}, logsInThere},
	},
}

var (
	subjects       = subjectsOf(func(capability.Descriptor) bool { return true })
	withAccounts   = subjectsOf(capability.Descriptor.MakesAccounts)
	remoteSubjects = subjectsOf(func(d capability.Descriptor) bool { return d.Records == record.ForRemote })
)

// subjectsOf ranges over the list, so that no capability with tokens escapes the promises.
func subjectsOf(picked func(capability.Descriptor) bool) (all []subject) {
	for _, d := range harness.Capabilities.WithTokens() {
		switch {
		case !picked(d):
		case fixtures[d.Name] != nil:
			all = append(all, fixtures[d.Name]...)
		case d.Example != "":
			all = append(all, fromExample(d)...)
		default:
			panic("give capability " + d.Name + " an Example, or a fixture")
		}
	}
	return all
}

// fromExample also serves it as in Deckhouse, if that puts its accounts elsewhere.
func fromExample(d capability.Descriptor) []subject {
	name, policies := example.Name(d), []string{accountPolicy}
	if d.Guard != nil {
		policies = append(policies, d.Guard.Name())
	}
	// The fake cluster checks no rights, and some tests count every binding in it.
	setup := slices.DeleteFunc(example.Setup(d), func(manifest string) bool { return strings.Contains(manifest, rbacv1.GroupName) })
	start := func(t *testing.T, state ...string) *harness.Harness {
		state = slices.Concat([]string{servedCRD(d.Kind.CRD, d.Kind.Versions[0]), rootCA(testCA()), endpoints}, setup, state)
		for _, policy := range policies {
			state = append(state, inForce(policy))
		}
		return harness.New(t, named(d.Hook.Name), state...)
	}
	works := func(h *harness.Harness, token string) bool { return h.Works(d, token) }
	source := func(annotations string) string { return example.Source(d, name, annotations) }
	all := []subject{{name, start, source, example.Secret(d, name, harness.Namespace), works}}
	if d.MakesAccounts() {
		apart := func(t *testing.T, state ...string) *harness.Harness {
			return inDeckhouse(start(t, append(state, accountNamespace)...), policies...)
		}
		all = append(all, subject{name, apart, source, example.Secret(d, name, platform.Deckhouse.Namespace), works})
	}
	return all
}

func (s subject) published(h *harness.Harness) *corev1.Secret {
	return h.Secret(s.secret.Namespace, s.secret.Name)
}

// damage spoils each record and ledger. One of them has to say which cluster a target is, unless a renewer does.
func (s subject) damage(h *harness.Harness, finalizers ...string) {
	for _, stored := range h.Secrets(record.Type) {
		if _, isLedger := record.DecodeLedger(&stored); !isLedger || h.Target == nil || renewer(h) != "" {
			stored.Annotations[record.AnnotationState], stored.Finalizers = "{", finalizers
			h.Put(&stored)
		}
	}
}

func (s subject) served(t *testing.T) (*harness.Harness, *corev1.Secret) {
	h := s.start(t, s.source("")).Run().Run()
	require.True(t, s.works(h, token(s.published(h))))
	return h, s.published(h)
}

func forEachSubject(t *testing.T, test func(*testing.T, subject)) {
	for _, s := range subjects {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}
