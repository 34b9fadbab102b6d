# A template for krew-release-bot, which fills in each archive's URL and checksum.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: latchkey
spec:
  version: {{ .TagName }}
  homepage: https://github.com/latchkey-dev/latchkey
  shortDescription: List, trace and revoke Latchkey's credentials
  description: |
    Shows what can get into a cluster, says whose a leaked token is, and
    revokes it. It needs Latchkey to be installed in the cluster.
  platforms:
  - selector:
      matchLabels: {os: linux, arch: amd64}
    {{addURIAndSha "https://github.com/latchkey-dev/latchkey/releases/download/{{ .TagName }}/kubectl-latchkey-linux-amd64.tar.gz" .TagName }}
    bin: kubectl-latchkey
  - selector:
      matchLabels: {os: linux, arch: arm64}
    {{addURIAndSha "https://github.com/latchkey-dev/latchkey/releases/download/{{ .TagName }}/kubectl-latchkey-linux-arm64.tar.gz" .TagName }}
    bin: kubectl-latchkey
  - selector:
      matchLabels: {os: darwin, arch: amd64}
    {{addURIAndSha "https://github.com/latchkey-dev/latchkey/releases/download/{{ .TagName }}/kubectl-latchkey-darwin-amd64.tar.gz" .TagName }}
    bin: kubectl-latchkey
  - selector:
      matchLabels: {os: darwin, arch: arm64}
    {{addURIAndSha "https://github.com/latchkey-dev/latchkey/releases/download/{{ .TagName }}/kubectl-latchkey-darwin-arm64.tar.gz" .TagName }}
    bin: kubectl-latchkey
