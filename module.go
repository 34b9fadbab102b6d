// Package latchkey embeds the module's files, so that a program needs none beside it.
package latchkey

import "embed"

// Files is the chart and its schemas, as addon-operator reads them from a module's directory.
//
//go:embed Chart.yaml values.yaml .helmignore monitoring openapi all:templates
var Files embed.FS

// CRDs are apart from the Files, because a host would install them before their admission policies.
//
//go:embed crds
var CRDs embed.FS
