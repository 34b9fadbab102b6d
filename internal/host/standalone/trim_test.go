package standalone

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

const (
	whole = `{"metadata":{"name":"a","resourceVersion":"7","labels":{"b":"c"},"annotations":{"read":"ok","long":"123456789","other":"d"}},"data":{"e":"Zg=="}}`
	kept  = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a","resourceVersion":"7","annotations":{"read":"ok","long":"<too-long>"}}}`
)

// secrets is a trimming client of a server that has one answer.
func secrets(t *testing.T, answer string) dynamic.ResourceInterface {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Accept"), "as=PartialObjectMetadata")
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	projection := binding.Projection{Reads: binding.Reads{binding.Annotation("read"), binding.Annotation("long")}, Limit: 8}
	config := &rest.Config{Host: server.URL, WrapTransport: trimming(func(*http.Request) (trim, bool) { return trim{kube.Secret, projection}, true })}
	return dynamic.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
}

func requireKept(t *testing.T, object json.Marshaler) {
	encoded, err := object.MarshalJSON()
	require.NoError(t, err)
	require.JSONEq(t, kept, string(encoded))
}

func TestAListKeepsOnlyWhatIsRead(t *testing.T) {
	for items, count := range map[string]int{"null": 0, "[]": 0, "[" + whole + "," + whole + "]": 2} {
		list, err := secrets(t, `{"kind":"A","metadata":{"resourceVersion":"9","continue":"on"},"items":`+items+`}`).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		require.Equal(t, "9 on", list.GetResourceVersion()+" "+list.GetContinue())
		require.Len(t, list.Items, count)
		for i := range list.Items {
			requireKept(t, &list.Items[i])
		}
	}
}

// An informer would take the missing objects for deleted ones.
func TestAListThatIsCutShortFails(t *testing.T) {
	answer := `{"kind":"A","metadata":{},"items":[` + whole + `]}`
	for length := range len(answer) {
		_, err := secrets(t, answer[:length]).List(t.Context(), metav1.ListOptions{})
		require.Error(t, err, answer[:length])
	}
}

func TestAWatchKeepsOnlyWhatIsReadAndPassesAnErrorOn(t *testing.T) {
	const expired = `{"apiVersion":"v1","kind":"Status","code":410}`
	events, err := secrets(t, fmt.Sprintf(`{"type":"DELETED","object":%s}{"type":"ERROR","object":%s}`, whole, expired)).Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer events.Stop()
	first, second := <-events.ResultChan(), <-events.ResultChan()
	require.Equal(t, watch.Deleted, first.Type)
	requireKept(t, first.Object.(*unstructured.Unstructured))
	require.True(t, apierrors.IsGone(apierrors.FromObject(second.Object)))
}
