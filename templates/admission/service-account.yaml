{{- /*
Deckhouse keeps its users out of the module's namespace because of that name, and
the accounts' namespace cannot have such a name. This gives it the same protection.
The hooks make that namespace, and only once this is in force.
*/ -}}
{{- $home := .Values.latchkey.internal.namespace }}
{{- $accounts := .Values.latchkey.internal.accountNamespace }}
{{- if ne $home $accounts }}
{{ include "latchkey.policy" (dict "kind" "ServiceAccount" "namespace" $home) }}
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ $accounts | quote }}
    resourceRules:
      - apiGroups: ["*"]
        apiVersions: ["*"]
        operations: ["*"]
        resources: ["*/*"]
        scope: Namespaced
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [namespaces]
        scope: Cluster
  variables:
    - name: home
      expression: {{ $home | toJson | toJson }}
    - name: resource
      expression: request.resource.resource + '.' + request.resource.group
    - name: gateway
      expression: {{ include "latchkey.gatewayUser" . | toJson | toJson }}
    - name: verbs
      expression: "{'UPDATE': ['update', 'patch'], 'DELETE': ['delete', 'deletecollection']}[?request.operation].orValue(['create'])"
  validations:
    {{- include "latchkey.probe" . | nindent 4 }}
    # Nobody needs these here, and a controller could be led to make them.
    - expression: >-
        request.operation != 'CREATE' || !(variables.resource == 'pods.' ||
        variables.resource == 'secrets.' && object.?type.orValue('') == 'kubernetes.io/service-account-token')
      reason: Forbidden
      message: the namespace of Latchkey's accounts may have no pod and no token Secret
    - expression: >-
        variables.resource != 'rolebindings.rbac.authorization.k8s.io' || request.operation == 'DELETE' ||
        object.?subjects.orValue([]).map(s, s.kind + ':' + s.?namespace.orValue('') + ':' + s.name) == ['ServiceAccount:' + variables.home + ':latchkey-gateway']
      reason: Forbidden
      message: the namespace of Latchkey's accounts may have no RoleBinding but the gateway's
    # The gateway's own policy confines its tokens.
    - expression: >-
        variables.resource == 'namespaces.' ||
        (request.userInfo.username == variables.gateway && request.?subResource.orValue('') == 'token') || variables.verbs.exists(verb,
        authorizer.group(request.resource.group).resource(request.resource.resource).subresource(request.?subResource.orValue(''))
        .namespace(variables.home).check(verb).allowed())
      reason: Forbidden
      messageExpression: "'in this namespace you may do only what you may in namespace ' + variables.home"
    - expression: >-
        variables.resource != 'namespaces.' ||
        authorizer.group('').resource('serviceaccounts').subresource('token').namespace(variables.home).check('create').allowed()
      reason: Forbidden
      messageExpression: "'changing this namespace takes the right to create serviceaccounts/token in namespace ' + variables.home"
{{- end }}
