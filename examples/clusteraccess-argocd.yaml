# A cluster Secret with which Argo CD manages one namespace. An Application names it as
#   destination: {name: production, namespace: apps}
#
# Argo CD lists every kind there, and syncs nothing if one is forbidden, as some are to admin.
# So its ConfigMap argocd-cm needs
#   resource.respectRBAC: strict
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
