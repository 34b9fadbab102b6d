---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:latchkey:viewer
  {{- include "latchkey.labels" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
{{ include "latchkey.viewRules" . }}
---
# Not aggregated into edit: whoever may update a source may suspend or revoke it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:latchkey:editor
  {{- include "latchkey.labels" . | nindent 2 }}
{{ include "latchkey.editRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:latchkey:tenant
  {{- include "latchkey.labels" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
{{ include "latchkey.tenantRules" . }}
