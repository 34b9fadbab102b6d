{{- /*
RBAC says for which accounts the gateway may ask for tokens, and this says what tokens. The hooks give it
those rights only while this is in force. It is rendered whatever the settings are, and allows nothing while the gateway is off.
*/ -}}
{{- $gateway := .Values.latchkey.internal.gateway }}
{{- $allows := dict "latchkey.dev/allows" (pick $gateway "ttlSeconds" "audiences" | toJson) }}
{{ include "latchkey.policy" (dict "kind" "TokenRequest" "namespace" .Values.latchkey.internal.namespace "annotations" $allows) }}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [serviceaccounts/token]
      - apiGroups: [latchkey.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [accesses/status, clusteraccesses/status]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [configmaps]
        resourceNames: [latchkey-probe]
  matchConditions:
    - name: by-the-gateway
      expression: >-
        request.userInfo.username == {{ include "latchkey.gatewayUser" . | toJson }} ||
        (request.kind.kind == 'ConfigMap' && object.metadata.?annotations[?'latchkey.dev/probe'].hasValue())
  variables:
    - name: audiences
      expression: {{ $gateway.audiences | toJson | toJson }}
    - name: token
      expression: request.kind.kind == 'TokenRequest'
  validations:
    {{- include "latchkey.probe" . | nindent 4 }}
    - expression: "!variables.token || object.spec.expirationSeconds <= {{ int64 $gateway.ttlSeconds }}"
      reason: Forbidden
      message: the gateway may ask for no token that lasts longer than gateway.ttl
    - expression: "!variables.token || object.spec.?audiences.orValue([]).all(audience, audience in variables.audiences)"
      reason: Forbidden
      message: the gateway may ask only for the API server's default audiences
    # The hooks give this right for the UID of each anchor that they would delete to revoke that account's logins.
    - expression: >-
        !variables.token || (object.spec.?boundObjectRef.?kind.orValue('') == 'Secret' && object.spec.boundObjectRef.?uid.orValue('') != '' &&
        authorizer.group('latchkey.dev').resource('anchors').subresource(request.name)
        .namespace(request.namespace).name(object.spec.boundObjectRef.uid).check('use').allowed())
      reason: Forbidden
      message: the gateway must bind a token to the anchor of one of that account's logins
    - expression: >-
        request.operation != 'UPDATE' || [object, oldObject].all(version, version.?status.orValue({}).all(field,
        field == 'lastLogin' || (field in object.?status.orValue({}) && field in oldObject.?status.orValue({}) && object.status[field] == oldObject.status[field])))
      reason: Forbidden
      message: of a status, the gateway may write only lastLogin
