# A kubeconfig for a Kustomization or a HelmRelease in flux-system that has
#   kubeConfig: {secretRef: {name: deployer-kubeconfig}}
#   serviceAccountName: deployer
# Flux impersonates that account, so the kubeconfig needs only that right, and the account all others.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: flux-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
  namespace: apps
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
  - {kind: ServiceAccount, name: deployer, namespace: flux-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: impersonate-deployer
  namespace: flux-system
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [deployer]
    verbs: [impersonate]
---
apiVersion: latchkey.dev/v1alpha1
kind: ClusterAccess
metadata:
  name: flux-deployer
spec:
  grants:
    - {role: impersonate-deployer, namespace: flux-system}
  outputs:
    - {namespace: flux-system, name: deployer-kubeconfig, key: value}
