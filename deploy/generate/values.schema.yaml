# The chart's values, but for settings, which come from openapi/config-values.yaml.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
properties:
  image:
    type: object
    additionalProperties: false
    required: [repository, pullPolicy]
    properties:
      repository: {type: string, minLength: 1}
      tag: {type: string}
      digest: {type: string, pattern: '^(sha256:[0-9a-f]{64})?$'}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets:
    type: array
    items: {type: object, required: [name], properties: {name: {type: string}}}
  replicaCount: {type: integer, minimum: 0}
  logLevel: {enum: [debug, info, warn, error]}
  resources: {type: object}
  nodeSelector: &strings {type: object, additionalProperties: {type: string}}
  tolerations: &objects {type: array, items: {type: object}}
  affinity: {type: object}
  topologySpreadConstraints: *objects
  priorityClassName: {type: string}
  podLabels: *strings
  podAnnotations: *strings
  podSecurityContext: {type: object}
  # A chart that depends on this one passes these two.
  global: {type: object}
  enabled: {type: boolean, description: Only for a parent chart's condition.}
required: [image, replicaCount, logLevel]
