{{- /* An agent writes its own label. With another invitation's name there, it would use that one up. */ -}}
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
  validations:
    - expression: >-
        object.metadata.?labels[?'fleet.cattle.io/registration-token'].optMap(name,
        authorizer.group('latchkey.dev').resource('tokennames').namespace(request.namespace).name(name).check('use').allowed()).orValue(true)
      reason: Forbidden
      message: the label fleet.cattle.io/registration-token must name the invitation that this token is from
