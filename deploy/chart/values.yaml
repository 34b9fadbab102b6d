image:
  repository: ghcr.io/latchkey-dev/latchkey
  # If empty, the chart's appVersion.
  tag: ""
  # Such as sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry}].
imagePullSecrets: []

# One replica leads, and the others stand by.
replicaCount: 2
logLevel: info
resources:
  requests: {cpu: 50m, memory: 256Mi}
  limits: {memory: 1Gi}

nodeSelector: {}
tolerations: []
affinity: {}
# If empty, the replicas prefer different nodes.
topologySpreadConstraints: []
# A class that starts with system- comes with the ResourceQuota that GKE asks for.
priorityClassName: system-cluster-critical

podLabels: {}
podAnnotations: {}
# No user is named, because OpenShift assigns one. Elsewhere it is the image's, 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

# Latchkey's settings, as docs/settings.md lists them. While this is empty, an
# upgrade keeps those that kubectl latchkey settings set has stored.
settings: {}
