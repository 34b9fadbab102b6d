apiVersion: deckhouse.io/v1alpha1
kind: ModuleSource
metadata:
  name: latchkey
spec:
  registry:
    # The REPO that the module was published to.
    repo: ghcr.io/latchkey-dev/modules
    scheme: HTTPS
