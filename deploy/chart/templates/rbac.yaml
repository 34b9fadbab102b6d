{{- $namespace := include "latchkey.namespace" . -}}
# These rights add up to cluster-admin. docs/security.md says why each strong one is needed.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: latchkey
  namespace: {{ $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: latchkey
rules:
  # Credentials, and the accounts and RBAC behind them.
  - apiGroups: [""]
    resources: [secrets, serviceaccounts]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles]
    verbs: [get, list, watch, create, update, patch, delete, bind, escalate]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings, clusterrolebindings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # Joining nodes. Latchkey creates a request only as a dry run, to see its policy deny it.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch, create]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [patch]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet]
    verbs: [approve]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # Sources.
  - apiGroups: [deckhouse.io]
    resources: [nodegroups]
    verbs: [get, list, watch]
  - apiGroups: [networking.istio.io]
    resources: [workloadgroups]
    verbs: [get, list, watch]
  - apiGroups: [fleet.cattle.io]
    resources: [clusterregistrations]
    verbs: [get, list, watch]
  - apiGroups: [fleet.cattle.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [latchkey.dev]
    resources: [accesses, clusteraccesses, clusterinvitations, registrations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [latchkey.dev]
    resources: [accesses/status, clusteraccesses/status, clusterinvitations/status, registrations/status]
    verbs: [get, update, patch]
  # What is known of the cluster.
  - apiGroups: [""]
    resources: [configmaps, namespaces]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
  # The module's own CRDs and policies.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [accesses.latchkey.dev, clusteraccesses.latchkey.dev, clusterinvitations.latchkey.dev, registrations.latchkey.dev]
    verbs: [update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, watch, create]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames:
      - access.latchkey.dev
      - certificatesigningrequest.latchkey.dev
      - clusteraccess.latchkey.dev
      - clusterinvitation.latchkey.dev
      - clusterregistration.latchkey.dev
      - tokenrequest.latchkey.dev
    verbs: [update, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [startup.latchkey.dev]
    verbs: [delete]
  # addon-operator watches each kind that it renders in all namespaces, and Helm waits for that.
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheusrules, podmonitors]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: latchkey
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: latchkey}
subjects:
  - {kind: ServiceAccount, name: latchkey, namespace: {{ $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: latchkey
  namespace: {{ $namespace }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, update, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheusrules, podmonitors]
    verbs: [get, create, update, patch, delete]
  # The gateway.
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, create, update, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: latchkey
  namespace: {{ $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: latchkey}
subjects:
  - {kind: ServiceAccount, name: latchkey, namespace: {{ $namespace }}}
