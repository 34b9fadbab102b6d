# A kubeconfig with which CI may edit one namespace. Both namespaces must exist.
apiVersion: latchkey.dev/v1alpha1
kind: ClusterAccess
metadata:
  name: ci
spec:
  grants:
    - {clusterRole: edit, namespace: apps}
  outputs:
    - {namespace: ci, name: deploy-kubeconfig}
