// Command generate writes the reference pages of the docs from the schemas.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate go run .

const settingsIntroduction = `# Settings

<!-- Generated from openapi/config-values.yaml by make generate. -->

[Installing](install.md#settings) says where settings go on each host. Changes apply at once.

`

const settingsMistakes = `
## Mistakes

Settings with anything unknown or invalid in them are not applied, not even in part. The last good ones stay in force, across restarts too. The mistake is named in an Event and by the plugin, and fires [an alert](runbook.md#latchkeysettingsinvalid). Deckhouse itself refuses a ModuleConfig that does not fit the schema.

If there have never been good settings, nothing is revoked and nothing is issued until they are corrected, and the readers of join Secrets have no rights. A lifetime that is out of range then holds up only its own capability.
`

func main() {
	var settings apiextensionsv1.JSONSchemaProps
	read("../../openapi/config-values.yaml", &settings)
	write("../settings.md", settingsIntroduction+table("Setting", settings)+settingsMistakes)

	reference := "# API reference\n\n<!-- Generated from api/v1alpha1 by make generate. -->\n\nAll kinds are in `latchkey.dev/v1alpha1`.\n"
	files, _ := filepath.Glob("../../crds/*.yaml")
	for _, file := range files {
		var crd apiextensionsv1.CustomResourceDefinition
		read(file, &crd)
		schema := *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		maps.DeleteFunc(schema.Properties, func(name string, _ apiextensionsv1.JSONSchemaProps) bool { return name != "spec" && name != "status" })
		reference += fmt.Sprintf("\n## %s\n\n%s Scope: %s.\n\n%s", crd.Spec.Names.Kind, oneLine(schema.Description), crd.Spec.Scope, table("Field", schema))
	}
	write("../api.md", reference)
}

func read(file string, into any) {
	content, err := os.ReadFile(file)
	if err == nil {
		err = yaml.Unmarshal(content, into)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func write(file, content string) {
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		log.Fatal(err)
	}
}

func table(heading string, schema apiextensionsv1.JSONSchemaProps) string {
	return "| " + heading + " | Type | Default | Meaning |\n|---|---|---|---|\n" + rows("", schema)
}

func rows(path string, schema apiextensionsv1.JSONSchemaProps) string {
	switch {
	case schema.Items != nil:
		return rows(path+"[]", *schema.Items.Schema)
	case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
		return rows(path+".*", *schema.AdditionalProperties.Schema)
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		field, fieldPath := schema.Properties[name], strings.TrimPrefix(path+"."+name, ".")
		fallback := ""
		if slices.Contains(schema.Required, name) {
			fallback = "required"
		} else if field.Default != nil && len(field.Properties) == 0 {
			fallback = code(*field.Default)
		}
		fmt.Fprintf(&out, "| `%s` | %s | %s | %s |\n", fieldPath, typeOf(field), fallback, oneLine(field.Description))
		if name != "conditions" {
			out.WriteString(rows(fieldPath, field))
		}
	}
	return out.String()
}

func typeOf(field apiextensionsv1.JSONSchemaProps) string {
	var choices []string
	for _, choice := range field.Enum {
		choices = append(choices, code(choice))
	}
	return cmp.Or(strings.Join(choices, ", "), field.Type)
}

func code(value apiextensionsv1.JSON) string {
	var text string
	_ = json.Unmarshal(value.Raw, &text)
	return "`" + cmp.Or(text, string(value.Raw)) + "`"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
