package reason

// Why a credential is issued while earlier tokens live on.
const (
	Created         Reason = "Created"
	Due             Reason = "Due"
	Expired         Reason = "Expired"
	RotateRequested Reason = "RotateRequested"
	SpecChanged     Reason = "SpecChanged"
	SecretAltered   Reason = "SecretAltered"
	TokenRejected   Reason = "TokenRejected"
	Resumed         Reason = "Resumed"
)

// Why all earlier tokens are revoked before the next is issued.
const (
	RevokeRequested Reason = "RevokeRequested"
	SourceReplaced  Reason = "SourceReplaced"
	IdentityChanged Reason = "IdentityChanged"
	LifetimeReduced Reason = "LifetimeReduced"
	SecretDeleted   Reason = "SecretDeleted"
	Interrupted     Reason = "Interrupted"
	RecordDamaged   Reason = "RecordDamaged"
)

// Why all tokens are revoked and none is issued.
const (
	Suspended     Reason = "Suspended"
	Disabled      Reason = "Disabled"
	Ended         Reason = "Ended"
	SourceRemoved Reason = "SourceRemoved"

	AccountNotFound    Reason = "AccountNotFound"
	NoConsent          Reason = "NoConsent"
	AudienceNotAllowed Reason = "AudienceNotAllowed"
	APICredential      Reason = "APICredential"
	CannotGuardJoins   Reason = "CannotGuardJoins"
	NamespaceConflict  Reason = "NamespaceConflict"
	GatewayDisabled    Reason = "GatewayDisabled"
)

// Why nothing is issued, while a valid credential stays.
const (
	Pending           Reason = "Pending"
	InvalidSettings   Reason = "InvalidSettings"
	InvalidAnnotation Reason = "InvalidAnnotation"
	InvalidSpec       Reason = "InvalidSpec"
	InvalidLifetime   Reason = "InvalidLifetime"
	LimitExceeded     Reason = "LimitExceeded"
	NoClusterAddress  Reason = "NoClusterAddress"
	NoClusterCA       Reason = "NoClusterCA"
	SecretConflict    Reason = "SecretConflict"
	SecretContended   Reason = "SecretContended"
	IssueFailed       Reason = "IssueFailed"
	RevokeFailed      Reason = "RevokeFailed"
	NotAdmitted       Reason = "NotAdmitted"
	RoleNotFound      Reason = "RoleNotFound"
	FleetNotInstalled Reason = "FleetNotInstalled"
	GrantFailed       Reason = "GrantFailed"
	KubeSystemClosed  Reason = "KubeSystemClosed"
)

// Why an invitation does not admit a cluster.
const (
	AlreadyRegistered Reason = "AlreadyRegistered"
	InvitationUsed    Reason = "InvitationUsed"
)

// Why a remote target cannot be used.
const (
	KubeconfigNeeded     Reason = "KubeconfigNeeded"
	InvalidKubeconfig    Reason = "InvalidKubeconfig"
	DifferentCluster     Reason = "DifferentCluster"
	Unreachable          Reason = "Unreachable"
	UntrustedCertificate Reason = "UntrustedCertificate"
	Unauthorized         Reason = "Unauthorized"
	Forbidden            Reason = "Forbidden"
	BadAnswer            Reason = "BadAnswer"
	LedgerLost           Reason = "LedgerLost"
	TargetAbandoned      Reason = "TargetAbandoned"
)

// Why a kubelet's certificate request is approved, the first, or denied.
const (
	NewNode         Reason = "NewNode"
	NodeExists      Reason = "NodeExists"
	NodeClaimed     Reason = "NodeClaimed"
	NotAKubelet     Reason = "NotAKubelet"
	TokenNotLive    Reason = "TokenNotLive"
	TooManyRequests Reason = "TooManyRequests"
)

// What registrations report.
const (
	InvalidEntrypoint  Reason = "InvalidEntrypoint"
	SecretsInPlace     Reason = "SecretsInPlace"
	SecretsNotWritten  Reason = "SecretsNotWritten"
	KeyIgnored         Reason = "KeyIgnored"
	RegistrationFailed Reason = "RegistrationFailed"
)

// What Events report besides the above.
const (
	Issued            Reason = "Issued"
	Revoked           Reason = "Revoked"
	LifetimeShortened Reason = "LifetimeShortened"
	TokenMalformed    Reason = "TokenMalformed"
	NoJoinScript      Reason = "NoJoinScript"
	DuplicateServer   Reason = "DuplicateServer"

	AddressGuessed     Reason = "AddressGuessed"
	GatewayCALost      Reason = "GatewayCALost"
	CertificateSkipped Reason = "CertificateSkipped"
)

// Normal reports whether the reason describes what the user asked for, or a
// passing state, and so is no cause for a warning.
func (r Reason) Normal() bool {
	return r.Stopped() || r == Issued || r == Revoked || r == Pending || r == NewNode
}

// Stopped reports whether it is by the user's own wish that there is no token.
func (r Reason) Stopped() bool { return r == Suspended || r == Disabled || r == Ended }
