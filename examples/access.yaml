# A rotating kubeconfig for a team's own account. The namespace must exist, and its admin may apply all of this.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: apps
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
  namespace: apps
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {kind: ServiceAccount, name: deployer}
---
apiVersion: latchkey.dev/v1alpha1
kind: Access
metadata:
  name: deploy
  namespace: apps
spec:
  serviceAccountName: deployer
  outputs:
    - {name: deployer-kubeconfig}
