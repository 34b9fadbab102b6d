package kubeconfig

import (
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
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
		_, err = controlplane.Fetch(t.Context(), client, server.URL)
		_, tooLong := errors.AsType[*http.MaxBytesError](err)
		require.Equal(t, fits, err == nil)
		require.Equal(t, !fits, tooLong)
	}
}
