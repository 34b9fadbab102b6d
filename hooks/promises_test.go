package hooks

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/testing/harness"
)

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

func TestEachCredentialIsRenewedInTimeAndHasMetrics(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h := s.start(t, s.source("")).Settings("maxTTL: 2h").Settle()
		first := s.published(h)
		renewAt, err := time.Parse(time.RFC3339, first.Annotations[v1alpha1.AnnotationRenewAt])
		require.NoError(t, err)
		require.Equal(t, first, s.published(h.After(renewAt.Sub(harness.Start)-time.Second).Settle()))
		require.Equal(t, 1.0, h.Gauge("latchkey_credential_ready")[s.name])

		renewed := s.published(h.After(time.Second).Settle())
		require.Equal(t, "Due", why(renewed))
		require.True(t, s.works(h, token(renewed)))
		require.True(t, s.works(h, token(first)))
		require.Greater(t, h.Gauge("latchkey_credential_renewal_timestamp_seconds")[s.name], float64(renewAt.Unix()))
	})
}

func TestASkippedCredentialSaysWhyAtDebugLevel(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		h, _ := s.served(t)
		var log strings.Builder
		h.Settle().Log = slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})
		h.Run()
		require.Regexp(t, `level=DEBUG msg="skipped: nothing is due" .*secret=`+s.secret.String(), log.String())
	})
}
