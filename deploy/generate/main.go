// Command generate writes the chart's schema, and renders the chart into the manifests that kustomize reads.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"sigs.k8s.io/yaml"
)

//go:generate go run .

func main() {
	for _, write := range []func() error{writeSchema, writeManifests} {
		if err := write(); err != nil {
			log.Fatal(err)
		}
	}
}

type schema = map[string]any

func readSchema(file string) (read schema, err error) {
	text, err := os.ReadFile(file)
	return read, errors.Join(err, yaml.UnmarshalStrict(text, &read))
}

func writeSchema() error {
	values, valuesErr := readSchema("values.schema.yaml")
	settings, err := readSchema("../../openapi/config-values.yaml")
	if err := errors.Join(valuesErr, err); err != nil {
		return err
	}
	values["properties"].(schema)["settings"] = forHelm(settings)
	text, err := json.MarshalIndent(values, "", "  ")
	return errors.Join(err, os.WriteFile("../chart/values.schema.json", append(text, '\n'), 0o644))
}

// forHelm spells out what Latchkey does with its own schema: it refuses an unknown key, and ignores a key with no value.
func forHelm(node schema) schema {
	node["type"] = []any{node["type"], "null"}
	if allowed, isEnum := node["enum"].([]any); isEnum {
		node["enum"] = append(allowed, nil)
	}
	if properties, isSection := node["properties"].(schema); isSection {
		node["additionalProperties"] = false
		for _, property := range properties {
			forHelm(property.(schema))
		}
	} else if values, isMap := node["additionalProperties"].(schema); isMap {
		forHelm(values)
	}
	return node
}

// writeManifests leaves out the settings, which Latchkey creates if a kustomization brings none.
func writeManifests() error {
	chart, err := loader.Load("../chart")
	if err != nil {
		return err
	}
	// kustomization.yaml replaces the image of this name.
	given := chartutil.Values{"image": schema{"repository": "latchkey"}}
	values, err := chartutil.ToRenderValues(chart, given, chartutil.ReleaseOptions{Name: "latchkey", Namespace: "default"}, nil)
	if err != nil {
		return err
	}
	rendered, err := engine.Render(chart, values)
	for _, file := range []string{"namespace.yaml", "rbac.yaml", "deployment.yaml"} {
		text := "# Generated from chart/templates/" + file + " by make generate. DO NOT EDIT.\n" + strings.TrimSpace(rendered["latchkey/templates/"+file]) + "\n"
		if err == nil {
			err = os.WriteFile("../"+file, []byte(text), 0o644)
		}
	}
	return err
}
