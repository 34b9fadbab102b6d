# A cluster Secret with which Argo CD manages one namespace.
apiVersion: latchkey.dev/v1alpha1
kind: ClusterAccess
metadata:
  name: argocd
spec:
  grants:
    - {clusterRole: admin, namespace: apps}
  outputs:
    - namespace: argocd
      name: cluster-production
      format: ArgoCD
      labels:
        environment: production
      argoCD:
        name: production
        project: apps
