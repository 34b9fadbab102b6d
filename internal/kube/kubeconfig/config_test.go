package kubeconfig

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
)

func TestAnAnswerIsCappedAfterItIsUnpacked(t *testing.T) {
	for size, fits := range map[int]bool{MaxAnswer: true, MaxAnswer + 1: false} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			defer packer.Close()
			_, _ = packer.Write(make([]byte, size))
		}))
		defer server.Close()
		client, err := rest.HTTPClientFor(Login{Endpoint: cluster.Endpoint{Server: server.URL, CA: cluster.Bundle{server.Certificate()}}}.Config())
		require.NoError(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		require.NoError(t, err)
		response, err := client.Do(request)
		if err == nil {
			_, err = io.ReadAll(response.Body)
			require.NoError(t, response.Body.Close())
		}
		_, tooLong := errors.AsType[*http.MaxBytesError](err)
		require.Equal(t, fits, err == nil)
		require.Equal(t, !fits, tooLong)
	}
}
