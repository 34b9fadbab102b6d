type: object
properties:
  maxTTL:
    description: The longest that any token lasts. A longer `ttl` is cut to this.
    type: string
    default: 365d
    maxLength: 64
    pattern: &duration '^\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)(ns|us|µs|ms|s|m|h|d|w)\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*$'
  verifyInterval:
    description: How often each credential is tried against the API server. With 10s or less, that is on every run.
    type: string
    default: 10m
    maxLength: 64
    pattern: *duration
  maxPerNamespace:
    description: The most credentials that the sources in one namespace get, oldest first.
    type: integer
    default: 1000
    minimum: 1
  requestsPerSecond:
    description: >-
      The most requests in a second that the hooks make to this cluster's API server, under Deckhouse each hook
      for itself. At least 100. They obey a 429 whatever this says.
    type: integer
    default: 2000
    minimum: 100
  cluster:
    description: How things outside reach this cluster.
    type: object
    default: {}
    properties:
      externalURL:
        description: >-
          The API server's https URL. If empty, it is taken from `kube-public/cluster-info`,
          or else guessed among the API servers' own addresses.
        type: string
        default: ""
        pattern: &url '^\s*(https://\S+)?\s*$'
      caBundle:
        description: >-
          The CA certificates for that URL, as PEM or PEM in base64. If empty, they are taken from
          `kube-root-ca.crt`, else from Latchkey's own connection.
        type: string
        default: ""
      systemTrust:
        description: >-
          Whether that URL has a publicly trusted certificate. If so, the CA is left out of
          the outputs of accesses, logins and invitations.
        type: boolean
        default: false
  nodeTokens:
    description: Bootstrap tokens for NodeGroups.
    type: object
    default: {}
    properties:
      enabled:
        description: Turning this off revokes every node token.
        type: boolean
        default: true
      ttl:
        description: How long a token lasts. At least 20s.
        type: string
        default: 4h
        maxLength: 64
        pattern: *duration
      renewBefore:
        description: How much of the `ttl` is left when a token is replaced. If empty, three quarters.
        type: string
        default: ""
        maxLength: 64
        pattern: &optionalDuration '^$|^\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)(ns|us|µs|ms|s|m|h|d|w)\s*(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h|d|w)\s*)*$'
      approval:
        description: >-
          Who approves a joining kubelet's certificate. With `NewNodesOnly` Latchkey does, unless the node exists.
          With `Always` any approver may, for any name. With `Manual` a person does, which Deckhouse cannot have.
        type: string
        default: NewNodesOnly
        enum: [NewNodesOnly, Always, Manual]
      extraGroups:
        description: More groups for every token. Changing them revokes the earlier tokens.
        type: array
        default: []
        items:
          type: string
          pattern: '^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$'
      readers:
        description: For a NodeGroup's name, the RBAC subjects that may read its join Secret.
        type: object
        default: {}
        additionalProperties:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [kind, name]
            properties:
              apiGroup:
                description: Optional, since the kind implies it.
                type: string
              kind:
                description: The kind of subject.
                type: string
                enum: [User, Group, ServiceAccount]
              name:
                description: The subject's name.
                type: string
                minLength: 1
              namespace:
                description: A ServiceAccount's namespace. The module's, if left out.
                type: string
  workloadTokens:
    description: ServiceAccount tokens for Istio WorkloadGroups.
    type: object
    default: {}
    properties:
      enabled:
        description: Turning this off revokes every workload token.
        type: boolean
        default: true
      ttl:
        description: How long a token lasts. At least 10m.
        type: string
        default: 24h
        maxLength: 64
        pattern: *duration
      renewBefore:
        description: How much of the `ttl` is left when a token is replaced. If empty, half.
        type: string
        default: ""
        maxLength: 64
        pattern: *optionalDuration
      audiences:
        description: The audiences of a token. `{namespace}` and `{name}` stand for the group's.
        type: array
        default: [istio-ca]
        minItems: 1
        items:
          type: string
          minLength: 1
      allowedAudiences:
        description: Further audiences that a group may choose with its annotation `latchkey.dev/audiences`.
        type: array
        default: []
        items:
          type: string
          minLength: 1
      rootCertConfigMap:
        description: The ConfigMap in a group's namespace whose `root-cert.pem` is the mesh's CA, as istiod's `PILOT_CA_CERT_CONFIGMAP` names it.
        type: string
        default: istio-ca-root-cert
        maxLength: 253
        pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
  clusterAccess:
    description: The credentials of ClusterAccess and Access objects.
    type: object
    default: {}
    properties:
      enabled:
        description: Turning this off revokes the token of every output and every login, and leaves the outputs in place.
        type: boolean
        default: true
      ttl:
        description: How long a token lasts. At least 10m.
        type: string
        default: 12h
        maxLength: 64
        pattern: *duration
      renewBefore:
        description: How much of the `ttl` is left when a token is replaced. If empty, half.
        type: string
        default: ""
        maxLength: 64
        pattern: *optionalDuration
  invitations:
    description: The credentials of ClusterInvitations.
    type: object
    default: {}
    properties:
      enabled:
        description: Turning this off revokes every invitation's token, and deletes no invitation.
        type: boolean
        default: true
      systemRegistrationNamespace:
        description: The namespace in which Fleet answers registrations.
        type: string
        default: cattle-fleet-clusters-system
        maxLength: 63
        pattern: &namespace '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
      systemNamespace:
        description: The namespace that Fleet's agent is installed in.
        type: string
        default: cattle-fleet-system
        maxLength: 63
        pattern: *namespace
  registrations:
    description: Entrypoint Secrets, and the Registrations that are made from them.
    type: object
    default: {}
    properties:
      enabled:
        description: Turning this off leaves every Registration and its Secrets as they are.
        type: boolean
        default: true
      defaultURL:
        description: The vendor's https URL, for an online entrypoint that gives none. Changing it makes those Registrations anew.
        type: string
        default: ""
        pattern: *url
  gateway:
    description: The service at which CI jobs and pods of other clusters log in.
    type: object
    default: {}
    properties:
      enabled:
        description: Nothing listens until this is on. Turning it off revokes the token of every login.
        type: boolean
        default: false
      url:
        description: The https URL at which clients reach the gateway. It is also the audience of their OIDC tokens.
        type: string
        default: ""
        pattern: *url
      ttl:
        description: How long the token of a login lasts. At least 10m. Lowering it revokes the earlier tokens.
        type: string
        default: 1h
        maxLength: 64
        pattern: *duration
      certificateSecret:
        description: A TLS Secret in the module's namespace for the gateway to serve. If empty, Latchkey keeps a CA and a certificate.
        type: string
        default: ""
      issuers:
        description: The OIDC issuers that logins may name, each under a name of your choice.
        type: object
        default: {}
        additionalProperties:
          type: object
          additionalProperties: false
          required: [url, identifiedBy]
          properties:
            url:
              description: What its tokens have as `iss`. Its keys are found from there. Changing it revokes its logins' tokens.
              type: string
            identifiedBy:
              description: Claims that a stranger cannot have. Every login must ask for whole values of one of them.
              type: array
              minItems: 1
              items:
                type: string
            caBundle:
              description: The CA certificates for that URL, as PEM or PEM in base64. If left out, the public ones.
              type: string
            jwks:
              description: Its public keys, as the text of a JSON Web Key Set. With this, nothing is fetched.
              type: string
