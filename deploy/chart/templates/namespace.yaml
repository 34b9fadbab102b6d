{{- if eq .Release.Namespace "default" -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "latchkey.namespace" . }}
  annotations:
    # It has the records and the accounts, without which the tokens stop working.
    helm.sh/resource-policy: keep
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
{{- end }}
