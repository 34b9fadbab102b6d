{{- /* Whoever may write in Latchkey's namespace controls the cluster, so that is never default. */ -}}
{{- define "latchkey.namespace" -}}
{{- $namespace := ternary "latchkey" .Release.Namespace (eq .Release.Namespace "default") -}}
{{- toYaml $namespace -}}
{{- end -}}

{{- define "latchkey.image" -}}
{{- with .Values.image -}}
{{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}
