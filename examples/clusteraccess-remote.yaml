# A read-only kubeconfig for another cluster. The first kubeconfig is needed once:
#   kubectl -n fleet create secret generic edge-admin --from-file=value=edge.kubeconfig
apiVersion: latchkey.dev/v1alpha1
kind: ClusterAccess
metadata:
  name: edge
spec:
  target:
    kubeconfigSecretRef: {namespace: fleet, name: edge-admin}
    selfRenew: true
    mayGrant:
      - {clusterRole: edit, namespace: default}
  grants:
    - {clusterRole: view}
  outputs:
    - {namespace: fleet, name: edge-kubeconfig}
