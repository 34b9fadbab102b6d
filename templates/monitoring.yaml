{{- $apis := .Values.latchkey.internal.apis }}
{{- $inDeckhouse := include "latchkey.inDeckhouse" . }}
{{- if and $inDeckhouse (has "deckhouse.io/v1/CustomPrometheusRules" $apis) }}
---
apiVersion: deckhouse.io/v1
kind: CustomPrometheusRules
metadata:
  name: latchkey
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if and $inDeckhouse (has "deckhouse.io/v1/GrafanaDashboardDefinition" $apis) }}
---
apiVersion: deckhouse.io/v1
kind: GrafanaDashboardDefinition
metadata:
  name: latchkey
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  folder: Security
  definition: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
{{- if and (not $inDeckhouse) (has "monitoring.coreos.com/v1/PrometheusRule" $apis) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: latchkey
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if and (not $inDeckhouse) (has "monitoring.coreos.com/v1/PodMonitor" $apis) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: latchkey
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: latchkey
  podMetricsEndpoints:
    - {port: http, path: /metrics/hooks}
    - {port: http, path: /metrics}
{{- end }}
{{- if and (include "latchkey.gatewayImage" .) (has "monitoring.coreos.com/v1/PodMonitor" $apis) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: latchkey-gateway
  namespace: {{ .Values.latchkey.internal.namespace | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
    {{- if $inDeckhouse }}
    # Deckhouse's Prometheus selects by this, and by a label of the namespace.
    prometheus: main
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "latchkey.gatewayPods" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: http, path: /metrics}
{{- end }}
