apiVersion: v1
kind: Namespace
metadata:
  name: apps
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: billing
  namespace: apps
  annotations:
    # The account's consent: the groups that may have its tokens.
    latchkey.dev/workload-groups: billing
---
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata:
  name: billing
  namespace: apps
  labels:
    latchkey.dev/token: "true"
spec:
  template:
    serviceAccount: billing
