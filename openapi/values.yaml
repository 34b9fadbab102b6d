x-extend:
  schema: config-values.yaml
type: object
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
      policies:
        description: How many of the module's admission policies and their bindings exist.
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
          required: [name, secretName]
          properties:
            name:
              type: string
            secretName:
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
