{{- /*
Deckhouse keeps its releases in a namespace of its own, and leaves this one to
the module. It holds the records and the entrypoints, so it outlives the module.
*/ -}}
{{- if include "latchkey.inDeckhouse" . }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.latchkey.internal.namespace | quote }}
  annotations:
    helm.sh/resource-policy: keep
  {{- include "latchkey.labels" . | nindent 2 }}
    # Without this, Deckhouse's Prometheus ignores the gateway's PodMonitor.
    prometheus.deckhouse.io/monitor-watcher-enabled: "true"
{{- end }}
