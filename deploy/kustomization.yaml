apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
images:
  - name: latchkey
    newName: ghcr.io/latchkey-dev/latchkey
    newTag: v0.2.0
