package standalone

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/transport"
	strictjson "sigs.k8s.io/json"

	"github.com/latchkey-dev/latchkey/internal/binding"
	"github.com/latchkey-dev/latchkey/internal/kube"
)

// trim is what to keep of the objects in a list or a watch.
type trim struct {
	kind schema.GroupVersionKind
	binding.Projection
}

// trimmer projects each object as it arrives, so that only one is ever whole in memory.
type trimmer struct {
	next http.RoundTripper
	pick func(*http.Request) (trim, bool)
}

func trimming(pick func(*http.Request) (trim, bool)) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper { return trimmer{next, pick} }
}

func (t trimmer) RoundTrip(request *http.Request) (*http.Response, error) {
	kept, picked := t.pick(request)
	if !picked || request.Method != http.MethodGet {
		return t.next.RoundTrip(request)
	}
	watching := request.URL.Query().Has("watch")
	request = request.Clone(request.Context())
	request.Header.Set("Accept", kept.accept(watching))
	response, err := t.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	// An informer resumes its watch from the version of the last object.
	kept.Reads = slices.Concat(kept.Reads, binding.Reads{binding.Version})
	response.ContentLength = -1
	if watching {
		events := strictjson.NewDecoderCaseSensitivePreserveInts(response.Body)
		response.Body = &trimmedWatch{Closer: response.Body, events: events, kind: kept.kind, project: kept.Compile()}
		return response, nil
	}
	whole := response.Body
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(cmp.Or(kept.copyList(writer, whole), whole.Close())) }()
	response.Body = reader
	return response, nil
}

func (t trim) accept(watching bool) string {
	switch {
	case !t.MetadataOnly():
		return "application/json"
	case watching:
		return "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	default:
		return "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	}
}

func (t trim) copyList(to io.Writer, from io.Reader) error {
	// The buffer remembers a failed write until it is flushed.
	out, project, separator := bufio.NewWriter(to), t.Compile(), ""
	fmt.Fprintf(out, `{"apiVersion":%q,"kind":"%sList","items":[`, t.kind.GroupVersion(), t.kind.Kind)
	list, err := kube.DecodeList(from, t.kind, func(object *unstructured.Unstructured) error {
		item, err := project(object)
		fmt.Fprintf(out, "%s%s", separator, item)
		separator = ","
		return err
	})
	metadata, encodeErr := json.Marshal(list)
	if err := cmp.Or(err, encodeErr); err != nil {
		return err
	}
	fmt.Fprintf(out, `],"metadata":%s}`, metadata)
	return out.Flush()
}

// trimmedWatch is the body of a watch.
type trimmedWatch struct {
	io.Closer
	events  strictjson.Decoder
	kind    schema.GroupVersionKind
	project binding.Projector
	ready   bytes.Buffer
}

func (w *trimmedWatch) Read(into []byte) (int, error) {
	if w.ready.Len() == 0 {
		if err := w.next(); err != nil {
			return 0, err
		}
	}
	return w.ready.Read(into)
}

func (w *trimmedWatch) next() (err error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object map[string]any  `json:"object"`
	}
	if err := w.events.Decode(&event); err != nil {
		return err
	}
	var object []byte
	if event.Type == watch.Error {
		object, err = json.Marshal(event.Object)
	} else {
		whole := &unstructured.Unstructured{Object: event.Object}
		whole.SetGroupVersionKind(w.kind)
		object, err = w.project(whole)
	}
	fmt.Fprintf(&w.ready, "{\"type\":%q,\"object\":%s}\n", event.Type, object)
	return err
}
