# The fields of Deckhouse's NodeGroup that Latchkey reads, for clusters without Deckhouse.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.deckhouse.io
spec:
  group: deckhouse.io
  scope: Cluster
  names:
    kind: NodeGroup
    plural: nodegroups
    singular: nodegroup
    shortNames: [ng]
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Type, type: string, jsonPath: .spec.nodeType}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A group of nodes that join with the same token.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [nodeType]
              x-kubernetes-preserve-unknown-fields: true
              properties:
                nodeType:
                  description: Every type but CloudEphemeral gets a token.
                  type: string
                  enum: [Static, CloudStatic, CloudPermanent, CloudEphemeral]
                nodeTemplate:
                  description: What each node registers with.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    labels:
                      type: object
                      additionalProperties: {type: string}
                    annotations:
                      type: object
                      additionalProperties: {type: string}
                    taints:
                      type: array
                      items:
                        type: object
                        required: [key, effect]
                        properties:
                          key: {type: string}
                          value: {type: string}
                          effect:
                            type: string
                            enum: [NoSchedule, PreferNoSchedule, NoExecute]
