{{- /*
An agent says itself which invitation it holds: in a label, or before Fleet 0.16 only
in spec.clusterLabels. With another invitation's name there, it would use that one up.
*/ -}}
{{ include "latchkey.policy" (dict "kind" "ClusterRegistration" "namespace" .Values.latchkey.internal.namespace) }}
  matchConstraints:
    resourceRules:
      - apiGroups: [fleet.cattle.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [clusterregistrations]
  matchConditions:
    - name: made-with-an-invitation
      expression: request.userInfo.username.startsWith('system:serviceaccount:{{ .Values.latchkey.internal.accountNamespace }}:invitation-')
  variables:
    - name: inLabel
      expression: object.metadata.?labels[?'fleet.cattle.io/registration-token']
    - name: inSpec
      expression: object.?spec.?clusterLabels[?'latchkey.dev/invitation']
  validations:
    - expression: >-
        variables.inLabel.optMap(name,
        authorizer.group('latchkey.dev').resource('tokennames').namespace(request.namespace).name(name).check('use').allowed()).orValue(true)
      reason: Forbidden
      message: the label fleet.cattle.io/registration-token must name the invitation that this token is from
    - expression: >-
        variables.inSpec.optMap(name,
        authorizer.group('latchkey.dev').resource('tokennames').namespace(request.namespace).name(name).check('use').allowed()).orValue(true)
      reason: Forbidden
      message: latchkey.dev/invitation in spec.clusterLabels must name the invitation that this token is from
    # Fleet would make a Cluster for it, and the agent would wait for an answer that it may never read.
    - expression: variables.inLabel.hasValue() || variables.inSpec.hasValue()
      reason: Forbidden
      message: >-
        this registration names no invitation, and would get no answer: among the agent's labels,
        set latchkey.dev/invitation to the tokenName in its values, or rotate the invitation and use its new values
