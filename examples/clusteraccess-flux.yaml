# A kubeconfig for a Kustomization or a HelmRelease in flux-system, which names it as
#   kubeConfig: {secretRef: {name: apps-kubeconfig}}
# One with serviceAccountName needs the right to impersonate: see clusteraccess-flux-impersonate.yaml.
apiVersion: latchkey.dev/v1alpha1
kind: ClusterAccess
metadata:
  name: flux
spec:
  grants:
    - {clusterRole: admin, namespace: apps}
  outputs:
    - {namespace: flux-system, name: apps-kubeconfig, key: value}
