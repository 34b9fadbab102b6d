# As much of Fleet's ClusterRegistration as the tests need.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterregistrations.fleet.cattle.io
spec:
  group: fleet.cattle.io
  scope: Namespaced
  names: {kind: ClusterRegistration, plural: clusterregistrations, singular: clusterregistration}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
