{{- if .Values.latchkey.internal.joins.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: d8:latchkey:node-bootstrapper
  {{- include "latchkey.labels" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-bootstrapper
{{ include "latchkey.joinSubjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: d8:latchkey:node-join
  {{- include "latchkey.labels" . | nindent 2 }}
rules:
  # kubeadm looks for a Node of the machine's name before it joins.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # There is no such resource. The admission policy asks for this right, whatever else lets a token make requests.
  - apiGroups: [latchkey.dev]
    resources: [joins]
    verbs: [create]
{{- if ne .Values.latchkey.internal.joins.approval "NewNodesOnly" }}
  # join.sh asks for this one, to learn that it need not refuse the name of a Node that exists.
  - apiGroups: [latchkey.dev]
    resources: [joins]
    verbs: [update]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: d8:latchkey:node-join
  {{- include "latchkey.labels" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: d8:latchkey:node-join
{{ include "latchkey.joinSubjects" . }}
---
# cluster-info is left out on purpose: where it may be read but does not exist,
# kubeadm's file discovery waits for it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: d8:latchkey:node-join
  namespace: kube-system
  {{- include "latchkey.labels" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config, kubelet-config, kube-proxy]
    verbs: [get]
---
# No token is issued until this exists.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: d8:latchkey:node-join
  namespace: kube-system
  {{- include "latchkey.labels" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: d8:latchkey:node-join
{{ include "latchkey.joinSubjects" . }}
{{- if eq .Values.latchkey.internal.joins.approval "Always" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: d8:latchkey:node-approval
  {{- include "latchkey.labels" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:certificates.k8s.io:certificatesigningrequests:nodeclient
{{ include "latchkey.joinSubjects" . }}
{{- end }}
{{- end }}
