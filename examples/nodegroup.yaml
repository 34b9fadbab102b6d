apiVersion: deckhouse.io/v1
kind: NodeGroup
metadata:
  name: worker
spec:
  nodeType: Static
  nodeTemplate:
    labels:
      tier: web
    taints:
      - {key: dedicated, value: web, effect: NoSchedule}
