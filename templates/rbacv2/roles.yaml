{{- /*
These join Deckhouse's d8:manage and d8:use roles. None has the label
rbac.deckhouse.io/namespace, which would also give rights in the module's namespace.
*/ -}}
{{- if include "latchkey.inDeckhouse" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:manage:permission:module:latchkey:view
  {{- include "latchkey.labels" . | nindent 2 }}
    rbac.deckhouse.io/kind: manage
    rbac.deckhouse.io/level: module
    rbac.deckhouse.io/aggregate-to-security-as: viewer
{{ include "latchkey.viewRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:manage:permission:module:latchkey:edit
  {{- include "latchkey.labels" . | nindent 2 }}
    rbac.deckhouse.io/kind: manage
    rbac.deckhouse.io/level: module
    rbac.deckhouse.io/aggregate-to-security-as: manager
{{ include "latchkey.editRules" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:use:capability:module:latchkey:view
  {{- include "latchkey.labels" . | nindent 2 }}
    rbac.deckhouse.io/kind: use
    rbac.deckhouse.io/aggregate-to-kubernetes-as: viewer
rules:
  - apiGroups: [latchkey.dev]
    resources: [accesses, clusterinvitations]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:use:capability:module:latchkey:edit
  {{- include "latchkey.labels" . | nindent 2 }}
    rbac.deckhouse.io/kind: use
    rbac.deckhouse.io/aggregate-to-kubernetes-as: manager
{{ include "latchkey.tenantRules" . }}
{{- end }}
