apiVersion: v1
kind: ConfigMap
metadata:
  name: addon-operator
  namespace: {{ include "latchkey.namespace" . }}
  annotations:
    # Installing again with other settings could revoke tokens.
    helm.sh/resource-policy: keep
{{- with .Values.settings }}
data:
  latchkey: {{ toYaml . | toJson }}
{{- end }}
