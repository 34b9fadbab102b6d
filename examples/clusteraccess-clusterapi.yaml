# The kubeconfig with which Cluster API reaches the Cluster "workload" in the namespace fleet,
# for a control plane provider that writes none. The first kubeconfig is needed once:
#   kubectl -n fleet create secret generic workload-admin --from-file=value=workload.kubeconfig
apiVersion: latchkey.dev/v1alpha1
kind: ClusterAccess
metadata:
  name: workload
spec:
  target:
    kubeconfigSecretRef: {namespace: fleet, name: workload-admin}
    selfRenew: true
  # Cluster API drains and deletes nodes, and applies whatever a ClusterResourceSet has.
  grants:
    - {clusterRole: cluster-admin}
  outputs:
    - {namespace: fleet, name: workload-kubeconfig, format: ClusterAPI}
