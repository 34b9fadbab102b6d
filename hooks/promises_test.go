package hooks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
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

var subjects = slices.Concat(localSubjects, remoteSubjects)

var localSubjects = []subject{
	{"worker", nodes, worker, record.Place{Namespace: "latchkey", Name: "join-worker"}, (*harness.Harness).LogsIn},
	{"vm", mesh, vm, record.Place{Namespace: "apps", Name: "vm-token"}, joinsMesh},
	{"ci", accesses, ci, record.Place{Namespace: "ci", Name: "deploy"}, (*harness.Harness).LogsIn},
	{"edge", fleet, edge, record.Place{Namespace: "fleet", Name: "edge"}, (*harness.Harness).LogsIn},
	// In Deckhouse these two have their accounts apart from their records.
	{"ci", deckhouseAccesses, ci, record.Place{Namespace: "ci", Name: "deploy"}, (*harness.Harness).LogsIn},
	{"edge", deckhouseFleet, edge, record.Place{Namespace: "fleet", Name: "edge"}, (*harness.Harness).LogsIn},
}

var remoteSubjects = []subject{
	{"ci", withTarget, func(annotations string) string { return remoteCI(annotations, false) }, record.Place{Namespace: "ci", Name: "deploy"}, logsInThere},
	{"ci", withTarget, func(annotations string) string { return remoteCI(annotations, true) }, record.Place{Namespace: "ci", Name: "deploy"}, logsInThere},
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
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

func forbid(write string) func(string) error {
	return func(attempt string) error {
		if strings.HasPrefix(attempt, write) {
			return apierrors.NewForbidden(corev1.Resource("secrets"), "", errors.New("denied by policy"))
		}
		return nil
	}
}

func TestARunThatHasNotSeenItsOwnWritesDoesNotIssueTwice(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h := s.start(t, s.source("")).Run()
		first := s.published(h)
		h.Stale = true
		require.NotRegexp(t, "token ServiceAccount|bootstrap-token", h.Run().Writes)
		require.Equal(t, first, s.published(h))
	})
}

func TestAGhostIsNotRenewed(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, _ := s.served(t)
		h.Stale = true
		h.Remove(s.source(""))
		h.Settings("verifyInterval: 10s").After(13 * time.Hour).Run().Run()
		require.Nil(t, s.published(h))
		require.Empty(t, h.Secrets(record.Type))
	})
}

func TestAFailedRenewalLeavesTheValidTokenAndBacksOff(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, first := s.served(t)
		h.Refuse = forbid("update Secret/" + s.secret.String())
		h.Apply(s.source("latchkey.dev/rotate: '1'"))
		require.Equal(t, first, s.published(h.Settle()))
		require.True(t, s.works(h, token(first)))
		require.Equal(t, 1.0, h.Gauge("latchkey_credential_ready")[s.name])

		h.Refuse = nil
		require.Equal(t, "RotateRequested", why(s.published(h.After(5*time.Second).Run())))
	})
}

func TestOneFailedRequestDelaysNothing(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, _ := s.served(t)
		h.Refuse = forbid("update Secret/" + s.secret.String())
		h.Apply(s.source("latchkey.dev/rotate: '1'"))
		h.Run().Refuse = nil
		require.Equal(t, "RotateRequested", why(s.published(h.Run())))
	})
}

func TestAnotherToolsMetadataIsKeptAndCausesNoReissue(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, first := s.served(t)
		first.Labels["team"] = "a"
		h.Put(first)
		require.Equal(t, first.Data, s.published(h.Run()).Data)
		require.Empty(t, h.Run().Writes)

		h.Apply(s.source("latchkey.dev/rotate: '1'"))
		require.Equal(t, "a", s.published(h.Run()).Labels["team"])
	})
}

func TestAToolThatKeepsOverwritingTheSecretCausesNoFlood(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, _ := s.served(t)
		repairs := 0
		for range 120 {
			edited := s.published(h)
			edited.Data = nil
			h.Put(edited)
			if s.published(h.After(time.Second).Run()).Data != nil {
				repairs++
			}
		}
		require.Equal(t, 8, repairs)
		require.Contains(t, h.Warnings(s.name), "SecretContended")
		require.True(t, s.works(h.After(5*time.Minute).Run(), token(s.published(h))))
	})
}

func TestAForeignSecretIsLeftAloneUntilItGoes(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		foreign := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}}", s.secret.Namespace, s.secret.Name)
		h := s.start(t, s.source(""), foreign)
		before := s.published(h)
		require.Contains(t, h.Run().Run().Warnings(s.name), "is not Latchkey's")
		require.Empty(t, h.Run().Writes)

		h.Remove(s.source(""))
		require.Equal(t, before, s.published(h.Run()))

		h.Apply(s.source(""))
		h.Run().Remove(foreign)
		require.True(t, s.works(h.Run(), token(s.published(h))))
	})
}

func TestACopyElsewhereIsLeftAlone(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, first := s.served(t)
		copies := []*corev1.Secret{first.DeepCopy()}
		for _, stored := range h.Secrets(record.Type) {
			copies = append(copies, &stored)
		}
		for _, copied := range copies {
			copied.Namespace, copied.UID = "backup", ""
			h.Put(copied)
		}
		h.Remove(s.source(""))
		require.Nil(t, s.published(h.Run()))
		for _, copied := range copies {
			require.NotNil(t, h.Secret("backup", copied.Name))
		}
	})
}

func TestADamagedRecordRevokesAndReissues(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, first := s.served(t)
		s.damage(h, "example.com/hold")
		h.Run().Run()
		require.False(t, s.works(h, token(first)))
		require.True(t, s.works(h, token(s.published(h))))
	})
}

func TestARevocationThatFailedIsFinishedAfterItsAnnotationIsGone(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, first := s.served(t)
		h.Refuse = forbid("delete")
		h.Apply(s.source("latchkey.dev/revoke: '1'"))
		require.Contains(t, h.Run().Warnings(s.name), "RevokeFailed")

		h.Refuse = nil
		h.Apply(s.source(""))
		require.False(t, s.works(h.After(5*time.Second).Run(), token(first)))
	})
}

// crashAfter runs the hook once, with every write in either cluster failing from some point on.
func crashAfter(h *harness.Harness, survived int) {
	var writes atomic.Int32
	h.RefuseEverywhere(func(string) error {
		if int(writes.Add(1)) > survived {
			return errors.New("crashed")
		}
		return nil
	})
	h.Run().RefuseEverywhere(nil)
}

func TestACrashAfterAnyWriteIsRecoveredFrom(t *testing.T) {
	for _, tc := range []struct {
		name, annotations string
		fresh, revokes    bool
		tokens            int
	}{
		{name: "issue", fresh: true, tokens: 1},
		{name: "rotation", annotations: "latchkey.dev/rotate: '1'", tokens: 2},
		{name: "revocation", annotations: "latchkey.dev/revoke: '1'", revokes: true, tokens: 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			forEachSubject(t, func(t *testing.T, s subject) {
				for survived := range 32 {
					h, first := s.start(t), ""
					if !tc.fresh {
						h.Apply(s.source(""))
						first = token(s.published(h.Run()))
					}
					h.Apply(s.source(tc.annotations))
					crashAfter(h, survived)
					read := s.published(h)
					h.Run().Run()

					require.True(t, s.works(h, token(s.published(h))), survived)
					require.NotEqual(t, first, token(s.published(h)), survived)
					require.NotContains(t, []string{"SecretDeleted", "SecretAltered"}, why(s.published(h)), "crash %d is blamed on another", survived)
					if read != nil && token(read) != first {
						require.True(t, s.works(h, token(read)), "what was published before crash %d still works", survived)
					}
					if !tc.fresh {
						require.Equal(t, !tc.revokes, s.works(h, first), survived)
					}
					require.Empty(t, h.Run().Writes, survived)
					require.LessOrEqual(t, len(h.Secrets(corev1.SecretTypeBootstrapToken)), tc.tokens, "crash %d left a token over", survived)
				}
			})
		})
	}
}
