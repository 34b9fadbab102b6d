---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.17.3
  name: clusteraccesses.latchkey.dev
spec:
  group: latchkey.dev
  names:
    categories:
    - latchkey
    kind: ClusterAccess
    listKind: ClusterAccessList
    plural: clusteraccesses
    singular: clusteraccess
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.outputs[0].expiresAt
      name: Expires
      type: string
    - jsonPath: .spec.expiresAt
      name: Ends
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
        description: ClusterAccess keeps rotating credentials, with exactly the rights
          asked for, in Secrets.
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
            description: The rights, and where the credentials go.
            properties:
              expiresAt:
                description: When access ends, such as `2030-01-31T18:00:00Z`. The
                  object and its outputs stay.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: write a date with a time and a zone, such as 2030-01-31T18:00:00Z
                    or 2030-01-31T18:00:00+01:00
                  rule: self.matches(r'^[1-9]\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$')
                    && timestamp(self.substring(0, 19) + 'Z').getFullYear() > 0
              grants:
                description: The roles to bind. There is no default.
                items:
                  description: Grant binds one role.
                  properties:
                    clusterRole:
                      description: 'A ClusterRole to bind: in `namespace`, or without
                        one in the whole cluster.'
                      maxLength: 253
                      pattern: ^[^/%]+$
                      type: string
                    namespace:
                      description: Where the role applies.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    role:
                      description: A Role in `namespace` to bind.
                      maxLength: 253
                      pattern: ^[^/%]+$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: give either clusterRole or role
                    rule: has(self.clusterRole) != has(self.role)
                  - message: role needs a namespace
                    rule: '!has(self.role) || has(self.__namespace__)'
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              logins:
                description: Whose OIDC tokens the gateway trades for a token of this
                  access.
                items:
                  description: Login admits the holders of certain OIDC tokens.
                  properties:
                    claims:
                      description: |-
                        What the token must claim. A value is a string, a prefix that ends in `*`, or a list of those. A nested
                        claim is named by its path, such as `kubernetes.io/namespace`. One of the issuer's `identifiedBy` must be given, with no `*`.
                      maxProperties: 16
                      minProperties: 1
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    issuer:
                      description: The name of an issuer in the setting `gateway.issuers`.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - claims
                  - issuer
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              outputs:
                description: The Secrets to publish. Each has a token of its own.
                items:
                  description: Output is one published Secret, in any namespace.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: More annotations for the Secret.
                      maxProperties: 32
                      type: object
                    argoCD:
                      description: How Argo CD sees the cluster.
                      properties:
                        clusterResources:
                          description: Whether Argo CD manages cluster-scoped objects
                            as well as those namespaces.
                          type: boolean
                        name:
                          description: The cluster's name, by default that of the
                            access.
                          type: string
                        namespaces:
                          description: The namespaces that Argo CD manages. By default
                            those of the grants, or all if a grant is cluster-wide.
                            For an Access, its own.
                          items:
                            description: NamespaceName is the name of a namespace.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          type: array
                          x-kubernetes-list-type: set
                        project:
                          description: The only project that may use the cluster.
                          type: string
                        shard:
                          description: The shard of the application controller that
                            manages the cluster, from 0. By default Argo CD picks
                            one.
                          format: int32
                          minimum: 0
                          type: integer
                      type: object
                    format:
                      default: Kubeconfig
                      description: |-
                        `Kubeconfig` has one key. `Token` has `token`, `ca.crt` and `server`. `ArgoCD` is a cluster Secret.
                        `ClusterAPI` is the kubeconfig of a Cluster, and needs the name `<cluster>-kubeconfig`.
                      enum:
                      - Kubeconfig
                      - Token
                      - ArgoCD
                      - ClusterAPI
                      type: string
                    key:
                      description: The kubeconfig's key, by default `kubeconfig`.
                        Flux reads `value`.
                      maxLength: 253
                      pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: More labels for the Secret.
                      maxProperties: 32
                      type: object
                    name:
                      description: The Secret's name.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      type: string
                    namespace:
                      description: The Secret's namespace.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    server:
                      default: External
                      description: |-
                        The address in the credential: `External`, `InCluster`, or an https URL. In the format `ArgoCD`
                        any of them may end in a query, such as `?name=apps`, which tells two entries for one cluster apart.
                      maxLength: 1024
                      pattern: ^((External|InCluster)(\?\S+)?|https://\S+)$
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                  x-kubernetes-validations:
                  - message: key is only for the format Kubeconfig
                    rule: '!has(self.key) || self.format == ''Kubeconfig'''
                  - message: argoCD needs the format ArgoCD
                    rule: '!has(self.argoCD) || self.format == ''ArgoCD'''
                  - message: the format ClusterAPI needs the name <cluster>-kubeconfig,
                      where <cluster> is the name of the Cluster
                    rule: self.format != 'ClusterAPI' || self.name.endsWith('-kubeconfig')
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                - name
                x-kubernetes-list-type: map
              renewBefore:
                description: How much of the `ttl` is left when a token is replaced.
                  By default half.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: write a positive duration, such as 90m, 1.5h, 7d or 1d12h
                  rule: self.matches(r'^\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)(ns|us|µs|ms|s|m|h|d|w)\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*$')
              target:
                description: Another cluster, in which the account, the bindings and
                  the tokens are made.
                properties:
                  context:
                    description: The kubeconfig's context, by default the current
                      one.
                    type: string
                  fingerprint:
                    description: Vouches, once, for a kubeconfig with another address
                      or CA than the target is known by. A condition gives the value.
                    pattern: ^[0-9a-f]{32}$
                    type: string
                  kubeconfigSecretRef:
                    description: A kubeconfig for the target. It cannot be changed
                      to another Secret.
                    properties:
                      key:
                        default: value
                        description: The key that holds the kubeconfig.
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                        type: string
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        description: The Secret's namespace.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-validations:
                    - message: 'kubeconfigSecretRef cannot change: edit the Secret,
                        or make another ClusterAccess'
                      rule: self == oldSelf
                  mayGrant:
                    description: Grants that can be added later with no kubeconfig.
                      Listing one here does not grant it.
                    items:
                      description: Grant binds one role.
                      properties:
                        clusterRole:
                          description: 'A ClusterRole to bind: in `namespace`, or
                            without one in the whole cluster.'
                          maxLength: 253
                          pattern: ^[^/%]+$
                          type: string
                        namespace:
                          description: Where the role applies.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        role:
                          description: A Role in `namespace` to bind.
                          maxLength: 253
                          pattern: ^[^/%]+$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: give either clusterRole or role
                        rule: has(self.clusterRole) != has(self.role)
                      - message: role needs a namespace
                        rule: '!has(self.role) || has(self.__namespace__)'
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  namespaceLabels:
                    additionalProperties:
                      type: string
                    description: Labels for the namespace that Latchkey makes in the
                      target.
                    maxProperties: 32
                    type: object
                  renewerTTL:
                    default: 7d
                    description: How long that credential lasts. It is renewed at
                      half, and so outlasts an outage of half this.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a positive duration, such as 90m, 1.5h, 7d or
                        1d12h
                      rule: self.matches(r'^\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)(ns|us|µs|ms|s|m|h|d|w)\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*$')
                  selfRenew:
                    description: Whether Latchkey keeps a credential of its own for
                      the target, so that the kubeconfig can be deleted.
                    type: boolean
                required:
                - kubeconfigSecretRef
                type: object
                x-kubernetes-validations:
                - message: mayGrant needs selfRenew
                  rule: '!has(self.mayGrant) || size(self.mayGrant) == 0 || (has(self.selfRenew)
                    && self.selfRenew)'
              ttl:
                description: How long a token lasts, at least 10m. By default the
                  setting `clusterAccess.ttl`.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: write a positive duration, such as 90m, 1.5h, 7d or 1d12h
                  rule: self.matches(r'^\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)(ns|us|µs|ms|s|m|h|d|w)\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*$')
            required:
            - grants
            type: object
            x-kubernetes-validations:
            - message: 'target cannot be added or removed: make another ClusterAccess'
              rule: has(self.target) == has(oldSelf.target)
            - message: give outputs, logins, or both
              rule: (has(self.outputs) && size(self.outputs) > 0) || (has(self.logins)
                && size(self.logins) > 0)
            - message: 'logins cannot have a target: install Latchkey in that cluster,
                and log in there'
              rule: '!has(self.target) || !has(self.logins) || size(self.logins) ==
                0'
          status:
            default: {}
            description: What Latchkey has observed.
            properties:
              account:
                description: The user that the tokens log in as.
                type: string
              conditions:
                description: '`Ready`, and where they apply `ServerTrusted`, `TargetReady`
                  and `SelfRenewing`.'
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
              lastLogin:
                description: The last login, as the gateway reports it.
                properties:
                  at:
                    description: When it was.
                    format: date-time
                    type: string
                  issuer:
                    description: The issuer's name in the settings.
                    maxLength: 63
                    type: string
                  subject:
                    description: The OIDC token's subject.
                    maxLength: 256
                    type: string
                  tokenID:
                    description: The ID of the token that was given out, which the
                      audit log has in `authentication.kubernetes.io/credential-id`.
                    maxLength: 64
                    type: string
                required:
                - at
                - issuer
                type: object
              logins:
                description: The state of the logins.
                properties:
                  lastHandledRevoke:
                    description: The last value of the annotation `latchkey.dev/revoke`
                      that was carried out for them.
                    type: string
                  message:
                    description: The cause, and the cure.
                    type: string
                  ready:
                    description: Whether the gateway has been given all of them.
                    type: boolean
                  reason:
                    description: Why it has not.
                    type: string
                  revokedAt:
                    description: When that was. No OIDC token that was issued until
                      then is accepted.
                    format: date-time
                    type: string
                required:
                - ready
                type: object
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                type: integer
              outputs:
                description: The state of each output.
                items:
                  description: OutputStatus is the state of one published Secret.
                  properties:
                    expiresAt:
                      description: When the token expires.
                      format: date-time
                      type: string
                    message:
                      description: The cause, and the cure.
                      type: string
                    name:
                      description: The Secret's name.
                      type: string
                    namespace:
                      description: The Secret's namespace.
                      type: string
                    ready:
                      description: Whether it holds a valid token.
                      type: boolean
                    reason:
                      description: Why no token is being issued.
                      type: string
                    renewAt:
                      description: When the token is replaced.
                      format: date-time
                      type: string
                  required:
                  - name
                  - namespace
                  - ready
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              target:
                description: What is known of the target. An Access has none.
                properties:
                  lastHandledRevoke:
                    description: The last value of the annotation `latchkey.dev/revoke`
                      that was carried out in full.
                    type: string
                  observedKubeconfig:
                    description: The `resourceVersion` of the kubeconfig's Secret
                      when that was last looked at.
                    type: string
                  renewer:
                    description: Latchkey's own credential there, if it has one.
                    properties:
                      expiresAt:
                        description: When it expires, as the target granted that.
                        format: date-time
                        type: string
                      grantable:
                        description: What it can grant with no kubeconfig.
                        items:
                          description: Grant binds one role.
                          properties:
                            clusterRole:
                              description: 'A ClusterRole to bind: in `namespace`,
                                or without one in the whole cluster.'
                              maxLength: 253
                              pattern: ^[^/%]+$
                              type: string
                            namespace:
                              description: Where the role applies.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            role:
                              description: A Role in `namespace` to bind.
                              maxLength: 253
                              pattern: ^[^/%]+$
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: give either clusterRole or role
                            rule: has(self.clusterRole) != has(self.role)
                          - message: role needs a namespace
                            rule: '!has(self.role) || has(self.__namespace__)'
                        type: array
                        x-kubernetes-list-type: atomic
                      issuedAt:
                        description: When it was issued.
                        format: date-time
                        type: string
                      renewAt:
                        description: When it is replaced.
                        format: date-time
                        type: string
                    type: object
                  server:
                    description: Its address.
                    type: string
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
