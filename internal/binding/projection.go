package binding

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/itchyny/gojq"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Reads lists, as jq paths, what a filter reads besides an object's identity.
type Reads []string

// Version is what a filter reads to see every edit, of data that it never sees too.
const Version = ".metadata.resourceVersion"

// Annotation is the path of one annotation.
func Annotation(key string) string { return fmt.Sprintf(".metadata.annotations[%q]", key) }

// Label is the path of one label.
func Label(key string) string { return fmt.Sprintf(".metadata.labels[%q]", key) }

// TooLong is what a filter sees in place of a text that is over its binding's Limit.
const TooLong = "<too-long>"

const identity = `.apiVersion, .kind, (.metadata | .name, .namespace, .uid, .generation, .creationTimestamp, .deletionTimestamp)`

// Projection is what is kept of an object. A filter sees no more, on any host or in a live read.
type Projection struct {
	Reads Reads
	// Limit, if set, is the most bytes of a text.
	Limit int
}

// With also keeps what another projection does.
func (p Projection) With(other Projection) Projection {
	merged := Projection{Reads: slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.Reads, other.Reads))))}
	if p.Limit > 0 && other.Limit > 0 {
		merged.Limit = max(p.Limit, other.Limit)
	}
	return merged
}

// MetadataOnly reports whether the rest of an object need not be fetched.
func (p Projection) MetadataOnly() bool {
	return !slices.ContainsFunc(p.Reads, func(path string) bool { return !strings.HasPrefix(path, ".metadata.") })
}

// Program is the projection in jq.
func (p Projection) Program() string {
	paths, value := identity, "$value"
	for _, path := range p.Reads {
		paths += ", (" + path + ")?"
	}
	if p.Limit > 0 {
		value = fmt.Sprintf(`if ($value | type == "string" and utf8bytelength > %d) then %q else $value end`, p.Limit, TooLong)
	}
	return `. as $object | reduce path(` + paths + `) as $path ({};
	($object | getpath($path)) as $value | if $value == null then . else setpath($path; ` + value + `) end)`
}

// Projector runs a Projection, and returns JSON. It spoils the object that it is given.
type Projector func(*unstructured.Unstructured) ([]byte, error)

// projectors spares each live read the compiler.
var projectors sync.Map

// Compile panics if a path is not valid jq.
func (p Projection) Compile() Projector {
	program := p.Program()
	if known, found := projectors.Load(program); found {
		return known.(Projector)
	}
	query, err := gojq.Parse(program)
	utilruntime.Must(err)
	code, err := gojq.Compile(query)
	utilruntime.Must(err)
	project := Projector(func(object *unstructured.Unstructured) ([]byte, error) {
		result, _ := code.Run(object.Object).Next()
		if err, failed := result.(error); failed {
			return nil, err
		}
		return gojq.Marshal(result)
	})
	projectors.Store(program, project)
	return project
}

// Object is the projection as an object.
func (project Projector) Object(whole *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	encoded, err := project(whole)
	if err != nil {
		return nil, err
	}
	projected := &unstructured.Unstructured{}
	return projected, projected.UnmarshalJSON(encoded)
}
