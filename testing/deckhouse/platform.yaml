apiVersion: v1
kind: Namespace
metadata: {name: d8-system}
---
apiVersion: v1
kind: Namespace
metadata: {name: d8-cloud-instance-manager}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sudouser}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:sudouser"}]
---
# The group that node-manager's script needs may make requests, whether or not Latchkey is enabled.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-manager-bootstrapper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:bootstrappers:d8-node-manager"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: heritage}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {heritage: deckhouse}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: ["*"]}]
  validations:
    - expression: >-
        request.userInfo.username.matches('^system:(serviceaccount:(d8|kube)-.*|sudouser|apiserver|kube-controller-manager)$')
      reason: Forbidden
      message: only Deckhouse may change what has its heritage
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: heritage}
spec: {policyName: heritage, validationActions: [Deny]}
