{{- /* The hooks add a Role for each access that has logins, beside its account. */ -}}
{{- $home := .Values.latchkey.internal.namespace }}
{{- if .Values.latchkey.internal.gateway.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: latchkey-gateway
  namespace: {{ $home | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: latchkey:gateway
  namespace: {{ $home | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Values.latchkey.internal.gateway.certificateSecret | toJson }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: latchkey:gateway
  namespace: {{ $home | quote }}
  {{- include "latchkey.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "latchkey:gateway"}
subjects:
  - {kind: ServiceAccount, name: latchkey-gateway, namespace: {{ $home | quote }}}
---
# Its admission policy holds this to status.lastLogin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:latchkey:gateway
  {{- include "latchkey.labels" . | nindent 2 }}
rules:
  - apiGroups: [latchkey.dev]
    resources: [accesses/status, clusteraccesses/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: d8:latchkey:gateway
  {{- include "latchkey.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "d8:latchkey:gateway"}
subjects:
  - {kind: ServiceAccount, name: latchkey-gateway, namespace: {{ $home | quote }}}
{{- end }}
