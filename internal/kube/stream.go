package kube

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"
)

// ObjectFunc is given each object of a list, and keeps what it needs of it.
type ObjectFunc func(*unstructured.Unstructured) error

// MetadataOnly has Each leave out the objects' content.
type MetadataOnly struct{}

// ApplyToList implements client.ListOption.
func (MetadataOnly) ApplyToList(*client.ListOptions) {}

// Path is where the API server lists a kind. An empty namespace is all of them.
func Path(mapper meta.RESTMapper, kind schema.GroupVersionKind, namespace string) (string, error) {
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return "", err
	}
	root := path.Join("/apis", kind.Group, kind.Version)
	if kind.Group == "" {
		root = path.Join("/api", kind.Version)
	}
	if namespace != "" && mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		root = path.Join(root, "namespaces", namespace)
	}
	return path.Join(root, mapping.Resource.Resource), nil
}

func (s *server) Each(ctx context.Context, kind schema.GroupVersionKind, each ObjectFunc, options ...client.ListOption) error {
	selection := new(client.ListOptions).ApplyOptions(options)
	location, err := Path(s.mapper, kind, selection.Namespace)
	if err != nil {
		return err
	}
	api, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(s.config), s.named)
	if err != nil {
		return err
	}
	request := api.Get().AbsPath(location).SpecificallyVersionedParams(selection.AsListOptions(), metav1.ParameterCodec, metav1.SchemeGroupVersion)
	if slices.Contains(options, client.ListOption(MetadataOnly{})) {
		request.SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = DecodeList(body, kind, each)
	return err
}

// DecodeList reads a list in JSON with only one of its objects in memory at a time.
func DecodeList(body io.Reader, kind schema.GroupVersionKind, each ObjectFunc) (list metav1.ListMeta, err error) {
	decoder := strictjson.NewDecoderCaseSensitivePreserveInts(body)
	if _, err := decoder.Token(); err != nil {
		return list, fmt.Errorf("read a list of %s: %w", kind.Kind, err)
	}
	for err == nil && decoder.More() {
		switch key, _ := decoder.Token(); key {
		case "items":
			err = decodeItems(decoder, kind, each)
		case "metadata":
			err = decoder.Decode(&list)
		default:
			err = decoder.Decode(new(any))
		}
	}
	if err == nil {
		// Without its closing brace, the list was cut short.
		_, err = decoder.Token()
	}
	if err != nil {
		return list, fmt.Errorf("read a list of %s: %w", kind.Kind, err)
	}
	return list, nil
}

func decodeItems(decoder strictjson.Decoder, kind schema.GroupVersionKind, each ObjectFunc) error {
	// An empty list may have null for its items.
	if opening, err := decoder.Token(); err != nil || opening == nil {
		return err
	}
	for decoder.More() {
		item := &unstructured.Unstructured{}
		if err := decoder.Decode(&item.Object); err != nil {
			return err
		}
		item.SetGroupVersionKind(kind)
		if err := each(item); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
