{{- range .Values.latchkey.internal.nodeGroups }}
{{- $name := printf "access-to-node-%s" .secretName | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Values.latchkey.internal.namespace | quote }}
  {{- include "latchkey.labels" $ | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .secretName | quote }}]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $.Values.latchkey.internal.namespace | quote }}
  {{- include "latchkey.labels" $ | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
{{- range .readers }}
  - kind: {{ .kind | toJson }}
    name: {{ .name | toJson }}
  {{- if eq .kind "ServiceAccount" }}
    namespace: {{ .namespace | default $.Values.latchkey.internal.namespace | toJson }}
  {{- else }}
    apiGroup: rbac.authorization.k8s.io
  {{- end }}
{{- end }}
{{- end }}
