package hooks

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube/platform"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

// oddValues parse as one thing or another, and are at an edge of it.
var oddValues = []string{
	"", " ", "a/b", "../..", "*", "\x00", "<>&", "-1", "9999w", "1ns", "{", "null", strings.Repeat("x", 70<<10),
	"2030-01-01T00:00:00+24:00", "9999-12-31T23:59:59-05:00", "0000-01-01T00:00:00+01:00", "0000-12-31T00:00:00Z", "0001-01-01T00:00:00Z",
}

// texts returns a way to replace each text in an object, and each time within a text.
func texts(value any, replace func(any)) (edits []func(string)) {
	switch typed := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			edits = append(edits, texts(typed[key], func(with any) { typed[key] = with })...)
		}
	case []any:
		for i := range typed {
			edits = append(edits, texts(typed[i], func(with any) { typed[i] = with })...)
		}
	case string:
		edits = append(edits, func(odd string) { replace(odd) }, func(odd string) { replace(base64.StdEncoding.EncodeToString([]byte(odd))) })
		for _, span := range anyTime.FindAllStringIndex(typed, -1) {
			edits = append(edits, func(odd string) { replace(typed[:span[0]] + odd + typed[span[1]:]) })
		}
	}
	return edits
}

var anyTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`)

// specimen is a binding, with an object that it selects in a cluster where all is served.
type specimen struct {
	spec   binding.Spec
	object *unstructured.Unstructured
}

func specimens(t *testing.T) (all []specimen) {
	const every = "latchkey.dev/rotate: a, latchkey.dev/revoke: a, latchkey.dev/suspend: 'false', latchkey.dev/ttl: 1h, latchkey.dev/renew-before: 20m, " +
		"latchkey.dev/audiences: istio-ca, latchkey.dev/node-token: 'true', latchkey.dev/admitted: a, latchkey.dev/abandon: 'false'"
	requested := nodes(t, worker(every), `{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-info, namespace: kube-public},
  data: {kubeconfig: "clusters: [{name: a, cluster: {server: 'https://a'}}]"}}`).Settle()
	requested.Put(kubeletRequest(t, requested, "a"))
	registered := harness.New(t, Registrations)
	enter(registered, "regCode", "one")
	managed, _ := managing(t)
	served := []*harness.Harness{
		deckhouseAccesses(t).Use(Admission), requested, registered, managed, installed(t),
		deckhouseNodes(t, workerScript(theirToken)), deckhouseAccesses(t, ci("")), deckhouseFleet(t, edge("")),
		mesh(t, vm(every), "{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert, namespace: apps}, data: {root-cert.pem: PEM}}"),
		accesses(t, accessYAML("ci", every, editApps, `outputs: [{namespace: ci, name: a, format: ArgoCD}], expiresAt: "2031-01-01T00:00:00Z"`)),
		fleet(t, edge(every), claim("a", "edge", "a")), installed(t).Settings("maxTTL: 5m"),
	}
	served = append(served, gateway(t))
	for _, d := range []*harness.Harness{accesses(t, accessYAML("ci", "", editApps, logins(fromMain))), team(t, ownAccessYAML("", asDeployer, logins(fromMain)))} {
		d.Settings(withGitHub).Apply(inForce(tokenPolicy))
		served = append(served, d)
	}
	for _, s := range subjects {
		served = append(served, s.start(t, s.source(every)))
	}
	for _, h := range served {
		h.Settle()
		for _, one := range allHooks {
			h.Selected(one, func(spec binding.Spec, object *unstructured.Unstructured) { all = append(all, specimen{spec, object}) })
		}
	}
	return all
}

func (s specimen) filterWith(t *testing.T, edit int, odd string) {
	object := s.object.DeepCopy()
	edits := texts(object.Object, nil)
	edits[edit%len(edits)](odd)
	// The API server sets these.
	object.SetGroupVersionKind(s.object.GroupVersionKind())
	harness.Filter(t, s.spec, object)
}

func TestEveryFilterEncodesWhateverIsInAnObject(t *testing.T) {
	random, tried := rand.New(rand.NewPCG(1, 0)), sets.New[string]()
	for _, s := range specimens(t) {
		key := s.spec.Name + " " + s.object.GetName()
		if tried.Has(key) {
			continue
		}
		tried.Insert(key)
		for edit := range texts(s.object.Object, nil) {
			for range 3 {
				s.filterWith(t, edit, oddValues[random.IntN(len(oddValues))])
			}
		}
	}
	for _, h := range allHooks {
		for _, spec := range h.Watches(platform.Deckhouse) {
			// The filters left out are other bindings' under another name.
			if !slices.ContainsFunc(sets.List(tried), func(key string) bool { return strings.HasPrefix(key, spec.Name+" ") }) {
				require.Regexp(t, "-crd$|^polic|^made-clusterrolebinding$|^roles$", spec.Name, "no object is tried with this binding")
			}
		}
	}
}

func FuzzEveryFilter(f *testing.F) {
	var all []specimen
	for i, odd := range oddValues {
		f.Add(uint16(i*31), uint16(i), odd)
	}
	f.Fuzz(func(t *testing.T, pick, edit uint16, odd string) {
		if all == nil {
			all = specimens(t)
		}
		// An API server stores nothing else.
		all[int(pick)%len(all)].filterWith(t, int(edit), strings.ToValidUTF8(odd, "?"))
	})
}

func TestAResultThatCannotBeEncodedStillReachesTheHookAndShowsEachChange(t *testing.T) {
	spec := binding.Binding[time.Time]{Reads: binding.Reads{binding.Version}, Filter: func(*unstructured.Unstructured) (time.Time, bool) {
		return time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), true
	}}.Spec()
	encoded := sets.New[string]()
	for _, version := range []string{"1", "2"} {
		object := &unstructured.Unstructured{}
		object.SetKind("Any")
		object.SetResourceVersion(version)
		result, text := harness.Filter(t, spec, object)
		require.NotNil(t, result)
		encoded.Insert(text)
	}
	require.Len(t, encoded, 2)
}

func TestNoOddAnnotationMakesASourceDeaf(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for i, odd := range oddValues {
			var annotations string
			for _, key := range strings.Fields("rotate ttl renew-before audiences node-token admitted abandon") {
				annotations += fmt.Sprintf("latchkey.dev/%s: %q, ", key, odd)
			}
			h, first := s.served(t)
			h.Apply(s.source(annotations + []string{"latchkey.dev/suspend: 'true'", "latchkey.dev/revoke: '1'"}[i%2]))
			require.False(t, s.works(h.Settle(), token(first)), "%.40q", odd)
		}
	})
}

func TestAnOddRecordOfASourcePastALimitIsStillRevoked(t *testing.T) {
	h := mesh(t, vm("")).Run()
	first, stored := token(vmToken(h)), h.Secrets(record.Type)[0]
	stored.Annotations[record.AnnotationState] = strings.ReplaceAll(stored.Annotations[record.AnnotationState], `Z"`, `+24:00"`)
	h.Put(&stored)
	h.Apply(vm("latchkey.dev/suspend: 'true'"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ca-root-cert, namespace: apps}, data: {root-cert.pem: "+strings.Repeat("x", 65<<10)+"}}")
	require.False(t, joinsMesh(h.Run(), first))
}

func TestARevokeAnnotationPastItsLimitLeavesNoToken(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for length, served := range map[int]bool{1024: true, 1025: false} {
			h, first := s.served(t)
			h.Apply(s.source("latchkey.dev/revoke: " + strings.Repeat("x", length)))
			require.False(t, s.works(h.Settle(), token(first)))
			require.Equal(t, served, s.works(h, token(s.published(h))))
		}
	})
}

func TestNoStartMakesAnInvitationEndless(t *testing.T) {
	for _, start := range []string{"0000-12-31T00:00:00Z", "0000-01-01T00:00:00+01:00"} {
		h := fleet(t, invitationYAML("24h", "latchkey.dev/started-at: '"+start+"'")).Settle()
		require.Nil(t, theInvitation(h), start)
	}
}
