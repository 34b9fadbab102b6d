package account

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

func TestAnObjectOfAnUnknownKindIsNotTakenForGone(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	api, err := kube.Connect(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	place := record.Place{Namespace: "apps", Name: "ci"}
	known, unknown := record.Made{Ref: NewAccount(place).Ref}, record.Made{Ref: record.Ref{Kind: "Newer", Place: place}}
	live := &LiveLedger{Ledger: record.Ledger{Made: []record.Made{unknown, known}}}

	require.ErrorContains(t, live.DeleteObjects(t.Context(), api, Everything), `kind "Newer"`)
	require.Equal(t, []record.Made{unknown}, live.Made)
}
