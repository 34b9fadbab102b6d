---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:latchkey:viewer
  {{- include "latchkey.labels" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [latchkey.dev]
    resources: [clusteraccesses, clusterinvitations, registrations]
    verbs: [get, list, watch]
---
# Not aggregated into edit: whoever may update a source may suspend or revoke it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:latchkey:editor
  {{- include "latchkey.labels" . | nindent 2 }}
rules:
  - apiGroups: [latchkey.dev]
    resources: [clusteraccesses, clusterinvitations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [latchkey.dev]
    resources: [registrations]
    verbs: [get, list, watch]
