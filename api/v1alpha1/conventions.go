// Package v1alpha1 is Latchkey's public API: its own kinds, and the labels and
// annotations that it reads and writes on others. It imports only Kubernetes' API types.
package v1alpha1

// Labels on the objects that Latchkey creates. They only find candidates:
// ownership is decided by AnnotationSource and the source's record.
const (
	LabelManagedBy = "app.kubernetes.io/managed-by"
	ManagedBy      = "latchkey"

	// LabelCredential is on published Secrets. Its value is a Capability.
	LabelCredential = "latchkey.dev/credential"
	// LabelRecord is on records. Its value is a Capability.
	LabelRecord = "latchkey.dev/record"
	// LabelAccount is on ledgers, and on the accounts and RBAC that they list. Its value is a Capability.
	LabelAccount = "latchkey.dev/account"
	// LabelAnchor is on the Secrets that stand in for records beside the accounts. Its value is a Capability.
	LabelAnchor = "latchkey.dev/anchor"
	// LabelNodeGroup is on bootstrap tokens and join Secrets.
	LabelNodeGroup = "latchkey.dev/node-group"
	// LabelWorkloadGroup is on the Secrets of workload tokens.
	LabelWorkloadGroup = "latchkey.dev/workload-group"
)

// LabelToken is set to "true" by a user, to ask for a WorkloadGroup's token.
const LabelToken = "latchkey.dev/token"

// LabelInvitation is among the labels that an invitation's values give Fleet's agent. It
// reaches the spec.clusterLabels of a registration, and so says which invitation that is from.
const LabelInvitation = "latchkey.dev/invitation"

// Capability names one kind of credential. It is stored in labels and in records.
type Capability string

// Annotations that Latchkey writes. Times are UTC RFC 3339.
const (
	// AnnotationSource marks an object as a source's: Kind/name or Kind/namespace/name.
	AnnotationSource = "latchkey.dev/source"
	// AnnotationSecret is a published Secret's own namespace/name, which tells it from a copy.
	AnnotationSecret    = "latchkey.dev/secret"
	AnnotationIssuedAt  = "latchkey.dev/issued-at"
	AnnotationRenewAt   = "latchkey.dev/renew-at"
	AnnotationExpiresAt = "latchkey.dev/expires-at"
	// AnnotationStartedAt is on a ClusterInvitation, whose ttl counts from it.
	AnnotationStartedAt = "latchkey.dev/started-at"
	// AnnotationReason says why the credential was last issued.
	AnnotationReason = "latchkey.dev/reason"
)

// Annotations that users put on a source.
const (
	// AnnotationRotate, given a new value, issues now. Earlier tokens live on.
	AnnotationRotate = "latchkey.dev/rotate"
	// AnnotationRevoke, given a new value, kills all earlier tokens and issues.
	AnnotationRevoke = "latchkey.dev/revoke"
	// AnnotationSuspend, while "true", kills all tokens and issues none.
	AnnotationSuspend = "latchkey.dev/suspend"

	AnnotationTTL         = "latchkey.dev/ttl"
	AnnotationRenewBefore = "latchkey.dev/renew-before"
	// AnnotationNodeToken overrides a NodeGroup's type: "true" or "false".
	AnnotationNodeToken = "latchkey.dev/node-token"
	// AnnotationAudiences picks a WorkloadGroup's audiences, separated by commas.
	AnnotationAudiences = "latchkey.dev/audiences"

	// AnnotationAdmitted, set to the admission policy's UID, admits an object made before that was in force.
	AnnotationAdmitted = "latchkey.dev/admitted"
	// AnnotationAbandon, set to "true", lets a deletion finish without cleaning a remote target.
	AnnotationAbandon = "latchkey.dev/abandon"
)

// AnnotationWorkloadGroups is a ServiceAccount's consent: the names of the
// WorkloadGroups that may have its tokens, separated by commas, or *.
const AnnotationWorkloadGroups = "latchkey.dev/workload-groups"

// FinalizerTarget holds a ClusterAccess until its remote target is clean.
const FinalizerTarget = "latchkey.dev/target"
