# As much of Istio's WorkloadGroup as the tests need.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadgroups.networking.istio.io
spec:
  group: networking.istio.io
  scope: Namespaced
  names: {kind: WorkloadGroup, plural: workloadgroups, singular: workloadgroup}
  versions:
    - name: v1
      served: true
      storage: false
      schema: &anything
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {name: v1alpha3, served: true, storage: false, schema: *anything}
    - {name: v1beta1, served: true, storage: true, schema: *anything}
