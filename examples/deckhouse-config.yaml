apiVersion: deckhouse.io/v1alpha1
kind: ModuleConfig
metadata:
  name: latchkey
spec:
  enabled: true
  source: latchkey
