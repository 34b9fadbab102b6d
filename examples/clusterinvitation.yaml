apiVersion: v1
kind: Namespace
metadata:
  name: fleet-default
---
apiVersion: latchkey.dev/v1alpha1
kind: ClusterInvitation
metadata:
  name: edge-1
  namespace: fleet-default
spec:
  ttl: 2h
