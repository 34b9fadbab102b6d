name: latchkey
namespace: d8-latchkey
stage: Preview
descriptions:
  en: Issues, rotates and revokes the credentials with which nodes, other clusters, VMs and tools get into the cluster.
requirements:
  deckhouse: ">= 1.72"
