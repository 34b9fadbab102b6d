{{- /* Deckhouse gives each of these to the users of its access level, and of all above. */ -}}
{{- if include "latchkey.inDeckhouse" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:user-authz:latchkey:user
  annotations:
    user-authz.deckhouse.io/access-level: User
  {{- include "latchkey.labels" . | nindent 2 }}
{{ include "latchkey.viewRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:user-authz:latchkey:editor
  annotations:
    user-authz.deckhouse.io/access-level: Editor
  {{- include "latchkey.labels" . | nindent 2 }}
{{ include "latchkey.tenantRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:user-authz:latchkey:cluster-admin
  annotations:
    user-authz.deckhouse.io/access-level: ClusterAdmin
  {{- include "latchkey.labels" . | nindent 2 }}
{{ include "latchkey.editRules" . }}
{{- end }}
