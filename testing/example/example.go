// Package example makes a capability's sources from the Example in its descriptor, for the tests of the promises.
package example

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/engine/record"
)

const separator = "\n---\n"

// Name is that of the example's source.
func Name(d capability.Descriptor) string { return object(d).GetName() }

// Setup is all that the source needs.
func Setup(d capability.Descriptor) []string { return strings.Split(d.Example, separator)[1:] }

// Source is the source under another name, with annotations as they stand between braces in YAML.
func Source(d capability.Descriptor, name, annotations string) string {
	source := object(d)
	all := source.GetAnnotations()
	utilruntime.Must(yaml.Unmarshal([]byte("{"+annotations+"}"), &all))
	source.SetName(name)
	source.SetAnnotations(all)
	text, err := source.MarshalJSON()
	utilruntime.Must(err)
	return string(text)
}

// Secret is where the source with this name has its first credential.
func Secret(d capability.Descriptor, name, moduleNamespace string) record.Place {
	source := object(d)
	source.SetName(name)
	return d.Credentials(source, moduleNamespace)[0].Secret
}

func object(d capability.Descriptor) *unstructured.Unstructured {
	first, _, _ := strings.Cut(d.Example, separator)
	source := &unstructured.Unstructured{}
	utilruntime.Must(yaml.Unmarshal([]byte(first), source))
	return source
}
