package kube

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
)

func serve(t *testing.T, handler http.HandlerFunc) API {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	api, err := Connect(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	return api
}

func TestTimeIsTheServers(t *testing.T) {
	api := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Date", "Tue, 01 Jan 2030 12:00:00 GMT") })
	now, err := api.Now(t.Context())
	require.NoError(t, err)
	require.Equal(t, time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), now)
}

func TestARequestThatIsThrottledIsRepeated(t *testing.T) {
	var requests atomic.Int32
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := Find[corev1.Secret](t.Context(), api, "a", "b")
	require.NoError(t, err)
	require.EqualValues(t, 2, requests.Load())
}

func TestTheRateHoldsAcrossKinds(t *testing.T) {
	api := serve(t, http.NotFound)
	api.SetRate(1)
	ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
	defer cancel()
	_, secretErr := Find[corev1.Secret](ctx, api, "a", "b")
	_, configErr := Find[corev1.ConfigMap](ctx, api, "a", "b")
	require.ErrorContains(t, errors.Join(secretErr, configErr), "rate limiter")
}
