package deckhouse

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

func published(string) bool { return true }

// installed is a cluster whose source has been scanned.
func installed(t *testing.T) client.WithWatch {
	t.Helper()
	api := fake.NewClientBuilder().WithObjects(moduleObject("ModuleSource")).Build()
	require.NoError(t, ScanSource(t.Context(), api, published))
	require.Equal(t, []string{"ModuleSource", "ModuleRelease"}, present(t, api))
	return api
}

func present(t *testing.T, api client.Reader) (kinds []string) {
	t.Helper()
	for _, kind := range []string{"ModuleSource", "ModuleRelease"} {
		found, err := find(t.Context(), api, kind)
		require.NoError(t, err)
		if found != nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// beforeEachRead gives a client whose reads fail if hook does.
func beforeEachRead(api client.WithWatch, hook func() error) client.Client {
	return interceptor.NewClient(api, interceptor.Funcs{
		Get: func(ctx context.Context, api client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			if err := hook(); err != nil {
				return err
			}
			return api.Get(ctx, key, object)
		},
	})
}

func TestADeletedSourceIsHeldWhileItHasARelease(t *testing.T) {
	api := installed(t)
	require.NoError(t, api.Delete(t.Context(), moduleObject("ModuleSource")))
	require.NoError(t, ScanSource(t.Context(), api, published))
	require.Equal(t, []string{"ModuleSource", "ModuleRelease"}, present(t, api))
}

func TestAnUninstallEndsWhereverItFallsInAScan(t *testing.T) {
	const scans = 6
	for last := range scans - 1 {
		for first := range last + 1 {
			t.Run(fmt.Sprintf("the source is deleted before read %d, and the release before read %d", first, last), func(t *testing.T) {
				api, reads := installed(t), 0
				interrupted := beforeEachRead(api, func() error {
					if reads == first {
						require.NoError(t, api.Delete(t.Context(), moduleObject("ModuleSource")))
					}
					if reads == last {
						require.NoError(t, api.Delete(t.Context(), moduleObject("ModuleRelease")))
					}
					reads++
					return nil
				})
				for range scans {
					require.NoError(t, ScanSource(t.Context(), interrupted, published))
				}
				require.Empty(t, present(t, api))
			})
		}
	}
}

func TestAFailedReadIsNotTakenForAMissingObject(t *testing.T) {
	down := errors.New("the API server is down")
	failing := beforeEachRead(installed(t), func() error { return down })
	require.ErrorIs(t, ScanSource(t.Context(), failing, published), down)
	_, err := ModuleEnabled(t.Context(), failing)
	require.ErrorIs(t, err, down)
}
