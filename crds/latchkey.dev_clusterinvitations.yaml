---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.17.3
  name: clusterinvitations.latchkey.dev
spec:
  group: latchkey.dev
  names:
    categories:
    - latchkey
    kind: ClusterInvitation
    listKind: ClusterInvitationList
    plural: clusterinvitations
    singular: clusterinvitation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterInvitation gives another cluster's Fleet agent what it
          needs to register here, until a deadline.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: How long the invitation stands, and for whom.
            properties:
              clientIDs:
                description: The client IDs of clusters that may register although
                  Fleet already knows them. Whoever holds the invitation can be any
                  of these.
                items:
                  description: 'ClientID is how Fleet tells clusters apart: by default
                    the UID of the cluster''s kube-system.'
                  maxLength: 253
                  pattern: ^\s*\S+\s*$
                  type: string
                maxItems: 50
                type: array
                x-kubernetes-list-type: set
              maxClusters:
                description: How many clusters may register with it. By default one,
                  or as many as `clientIDs` has.
                maximum: 500
                minimum: 1
                type: integer
              ttl:
                default: 24h
                description: The time from the invitation's start to its deadline,
                  at which it deletes itself unless Argo CD, Flux or Helm tracks it.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: write a positive duration, such as 90m, 1.5h, 7d or 1d12h
                  rule: self.matches(r'^\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)(ns|us|µs|ms|s|m|h|d|w)\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*$')
            type: object
            x-kubernetes-validations:
            - message: 'each of clientIDs counts towards maxClusters: raise that,
                or leave it out'
              rule: '!has(self.maxClusters) || !has(self.clientIDs) || size(self.clientIDs)
                <= self.maxClusters'
          status:
            default: {}
            description: What Latchkey has observed.
            properties:
              conditions:
                description: '`Ready`.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              expiresAt:
                description: The deadline.
                format: date-time
                type: string
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
              registrations:
                description: The ClusterRegistrations that were made with this invitation,
                  newest first.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              secretName:
                description: The Secret, beside the invitation, whose key `values`
                  is for the agent's chart.
                type: string
              startedAt:
                description: The start, from which `ttl` counts.
                format: date-time
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
