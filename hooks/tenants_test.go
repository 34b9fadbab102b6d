package hooks

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/latchkey-dev/latchkey/internal/capability/workload"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/engine/rotation"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

func forge(t *testing.T, h *harness.Harness, rec record.Record, secretType corev1.SecretType) *corev1.Secret {
	forged := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: rec.Source.Namespace}}
	require.NoError(t, rec.Encode(forged))
	forged.Type = secretType
	h.Put(forged)
	return forged
}

func absentGroup(name string) record.Record {
	return record.Record{ID: workload.Credential(record.Source{Kind: "WorkloadGroup", Namespace: "apps", Name: name}), State: rotation.State{Live: true}}
}

func TestARecordThatIsNotBelievedCausesNoWorkAndNoAlert(t *testing.T) {
	h := mesh(t)
	forge(t, h, absentGroup("opaque"), corev1.SecretTypeOpaque)
	odd := forge(t, h, absentGroup("odd"), record.Type)
	odd.Annotations[record.AnnotationState] = strings.Replace(odd.Annotations[record.AnnotationState], `"live":true`, `"liveUntil":"2030-01-01T00:00:00+24:00"`, 1)
	h.Put(odd)
	require.Empty(t, h.Run().Writes)
	require.Empty(t, h.Gauge("latchkey_credential_problem"))
}

func TestAForgedRecordDeletesNoOtherSourcesSecret(t *testing.T) {
	h := fleet(t, edge(""), servedCRD("workloadgroups.networking.istio.io", "v1")).Settle()
	victim := h.Secret("fleet", "edge")
	forge(t, h, record.Record{ID: record.ID{
		Capability: workload.Name, Source: record.Source{Kind: "ClusterInvitation", Namespace: "fleet", Name: "edge"}, Secret: record.PlaceOf(victim),
	}}, record.Type)
	require.Equal(t, victim, h.Use(WorkloadTokens).Run().Secret("fleet", "edge"))
}

func TestAForgedFailureNeitherDelaysNorAlertsForGood(t *testing.T) {
	h := mesh(t, vm("")).Run()
	stored := h.Secrets(record.Type)[0]
	rec, _ := believed(&stored)
	rec.State.Failure = rotation.Failure{Problem: reason.RevokeFailed.Because("forged"), Terms: rec.State.Digest(), Count: 9, At: harness.Start.AddDate(1000, 0, 0)}
	require.NoError(t, rec.Encode(&stored))
	h.Put(&stored)
	require.Equal(t, "Due", why(vmToken(h.After(13*time.Hour).Run())))
}

func TestARecordThatCannotBeWrittenCausesNoFloodOfTokens(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, _ := s.served(t)
		h.Apply(s.source("latchkey.dev/rotate: '1'"))
		h.Refuse = func(write string) error {
			if strings.HasPrefix(write, "update Secret/") && strings.Contains(write, record.NamePrefix) {
				return errors.New("denied by policy")
			}
			return nil
		}
		tokens := sets.New[string]()
		for range 20 {
			tokens.Insert(token(s.published(h.After(time.Second).Run())))
		}
		require.Len(t, tokens, 1)
	})
}

func TestWorkThatFailsWithNoRecordToCountInBacksOff(t *testing.T) {
	h, attempts := mesh(t, vm("")), 0
	h.Refuse = func(write string) error {
		if strings.HasPrefix(write, "create Secret") {
			attempts++
			return errors.New("exceeded quota")
		}
		return nil
	}
	h.Run().After(time.Minute)
	attempts = 0
	for range 120 {
		require.Equal(t, 1.0, h.After(rotation.Tick).Run().Gauge("latchkey_credential_problem")["vm"], "its alert does not flap")
	}
	require.Equal(t, 20, attempts, "two ticks of each minute")

	h.Refuse = nil
	for range 12 {
		h.After(rotation.Tick).Run()
	}
	require.NotNil(t, vmToken(h))
}

func TestRevocationsThatKeepFailingAreFewInARunAndAllAlert(t *testing.T) {
	h, attempts := mesh(t), 0
	for i := range 40 {
		rec := absentGroup(fmt.Sprint("g", i))
		rec.Source.UID = types.UID(rec.Source.Name)
		forge(t, h, rec, record.Type)
	}
	h.Refuse = func(write string) error {
		if strings.HasPrefix(write, "delete") {
			attempts++
			return errors.New("denied by policy")
		}
		return nil
	}
	h.Run()
	require.Len(t, h.Run().Gauge("latchkey_credential_problem"), 40)
	require.Equal(t, 40+16, attempts)

	h.Refuse = nil
	require.Empty(t, h.Run().Gauge("latchkey_credential_problem"), "an Event alone, which a tenant can forge, raises no alert")
}

func TestConsentPastItsLimitIsRefused(t *testing.T) {
	for length, served := range map[int]bool{4 << 10: true, 4<<10 + 1: false} {
		h := mesh(t, workloadGroupYAML("vm", "app", ""), consenting("app", "vm,"+strings.Repeat("x", length-3))).Run()
		require.Equal(t, served, vmToken(h) != nil)
		require.Equal(t, !served, strings.Contains(h.Warnings("vm"), "is over 4 KiB"))
	}
}

func TestAShutdownIsNoVerdict(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for survived := range 12 {
			h := s.start(t, s.source(""))
			h.Refuse = func(string) error {
				if len(h.Writes) == survived {
					h.Shutdown()
					return context.Canceled
				}
				return nil
			}
			h.Run()
			require.NotContains(t, h.Dump(), "canceled", survived)
		}
	})
}
