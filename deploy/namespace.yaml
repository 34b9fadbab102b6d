# Generated from chart/templates/namespace.yaml by make generate. DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  name: latchkey
  annotations:
    # It has the records and the accounts, without which the tokens stop working.
    helm.sh/resource-policy: keep
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
