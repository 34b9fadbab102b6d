# This does not extend config-values.yaml: a mistake in the settings would then
# keep Helm and the hooks' ticks from starting, though the last good ones are in force.
type: object
additionalProperties: true
properties:
  internal:
    description: What the discovery hook found. It holds no secret.
    type: object
    default: {}
    properties:
      namespace:
        description: The module's namespace. Under Deckhouse it is not the release's.
        type: string
        default: latchkey
      accountNamespace:
        description: The namespace of the accounts. Under Deckhouse it is not the module's.
        type: string
        default: latchkey
      user:
        description: The name with which the hooks log in.
        type: string
        default: ""
      joins:
        description: The settings in force for joining nodes.
        type: object
        default: {}
        properties:
          enabled:
            type: boolean
            default: true
          approval:
            type: string
            default: NewNodesOnly
      gateway:
        description: The settings in force for the gateway, and what its templates need of the cluster.
        type: object
        default: {}
        properties:
          enabled:
            type: boolean
            default: false
          ttlSeconds:
            type: integer
            default: 0
          audiences:
            description: Those that the API server gives a token by default.
            type: array
            default: []
            items:
              type: string
          certificateSecret:
            type: string
            default: ""
          pod:
            description: What the gateway's pods take over from Latchkey's own Deployment, if there is one.
            type: object
            additionalProperties: true
            default: {}
      present:
        description: How many exist of the objects whose loss calls for a Helm run.
        type: integer
        default: 0
      apis:
        description: The monitoring kinds that are served, as group/version/Kind.
        type: array
        default: []
        items:
          type: string
      nodeGroups:
        description: The NodeGroups that the settings give readers.
        type: array
        default: []
        items:
          type: object
          required: [name, secretName, readers]
          properties:
            name:
              type: string
            secretName:
              type: string
            readers:
              type: array
              items:
                type: object
                additionalProperties:
                  type: string
      cluster:
        description: The address and the CA that credentials carry.
        type: object
        default: {}
        properties:
          server:
            type: string
          caHashes:
            type: array
            items:
              type: string
