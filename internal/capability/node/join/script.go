package join

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/latchkey-dev/latchkey/internal/kube/naming"
)

//go:embed join.sh
var scriptText string

// scriptTemplate has the kubeconfig in a here-document. No line of that can end it,
// because YAML indents every line that a value contributes.
var scriptTemplate = template.Must(template.New(KeyScript).Funcs(template.FuncMap{"quote": naming.ShellWord}).Parse(scriptText))

func (f Format) script(kubeconfig []byte) ([]byte, error) {
	taints, taintsErr := json.Marshal(f.Node.Taints)
	var script bytes.Buffer
	err := scriptTemplate.Execute(&script, struct{ Server, Kubeconfig, Taints, Labels, Annotations string }{
		Server: f.Endpoint.Server, Kubeconfig: string(kubeconfig),
		Taints: string(taints), Labels: labels.Set(f.Node.Labels).String(), Annotations: f.Node.annotationsJSON(),
	})
	return script.Bytes(), cmp.Or(taintsErr, err)
}

// WithArguments returns a script that runs as if it were given these, before any that it is given.
func WithArguments(script []byte, arguments []string) []byte {
	if len(arguments) == 0 {
		return script
	}
	words := []string{"set", "--"}
	for _, argument := range arguments {
		words = append(words, naming.ShellWord(argument))
	}
	interpreter, rest, _ := strings.Cut(string(script), "\n")
	return []byte(interpreter + "\n" + strings.Join(words, " ") + ` "$@"` + "\n" + rest)
}
