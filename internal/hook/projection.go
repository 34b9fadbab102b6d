package hook

// Version is what a filter reads to see every edit, of data that it never sees too.
const Version = ".metadata.resourceVersion"

// identity leaves out other tools' annotations, one of which can hold a Secret's data.
const identity = `.apiVersion, .kind, (.metadata | .name, .namespace, .uid, .generation, .creationTimestamp, .deletionTimestamp, .labels),
	(.metadata.annotations | .[keys[] | select(startswith("latchkey.dev/"))])?`

// Projection is a jq program that keeps of an object only what the filter reads.
func (s Spec) Projection() string {
	paths := identity
	if s.Reads != "" {
		paths += ", (" + s.Reads + ")?"
	}
	return `. as $object | reduce path(` + paths + `) as $path ({};
	($object | getpath($path)) as $value | if $value == null then . else setpath($path; $value) end)`
}
