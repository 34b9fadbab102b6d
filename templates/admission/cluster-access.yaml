{{- /*
One expression for each list index, because a policy may call the authorizer
only twice in an expression and 28 times in all. The CRD caps both lists at 8.
*/ -}}
{{ include "latchkey.sourcePolicy" (dict "kind" "ClusterAccess" "resource" "clusteraccesses" "namespace" .Values.latchkey.internal.namespace) }}
{{- $home := squote .Values.latchkey.internal.namespace }}
{{- range $i := until 8 }}
{{- $grant := printf "variables.grants[%d]" $i }}
    - expression: >-
        size(variables.grants) <= {{ $i }} ||
        authorizer.group('rbac.authorization.k8s.io').resource({{ $grant }}.roles).namespace({{ $grant }}.scope).name({{ $grant }}.role).check('bind').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.grants[{{ $i }}]: you need the right to bind ' + {{ $grant }}.roles + '/' + {{ $grant }}.role + {{ $grant }}.where
    - expression: >-
        size(variables.grants) <= {{ $i }} ||
        authorizer.group('rbac.authorization.k8s.io').resource({{ $grant }}.bindings).namespace({{ $grant }}.scope).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.grants[{{ $i }}]: you need the right to create ' + {{ $grant }}.bindings + {{ $grant }}.where
    - expression: >-
        size(object.spec.?outputs.orValue([])) <= {{ $i }} ||
        authorizer.group('').resource('secrets').namespace(object.spec.outputs[{{ $i }}].namespace).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.outputs[{{ $i }}]: you need the right to create secrets in namespace ' + object.spec.outputs[{{ $i }}].namespace
{{- end }}
    - expression: size(object.spec.grants) <= 8 && size(object.spec.?outputs.orValue([])) <= 8
      message: at most 8 grants and 8 outputs can be checked
    - expression: >-
        !has(object.spec.target) ||
        authorizer.group('').resource('secrets').namespace(object.spec.target.kubeconfigSecretRef.namespace)
        .name(object.spec.target.kubeconfigSecretRef.name).check('get').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.target: you need the right to get secrets/' + object.spec.target.kubeconfigSecretRef.name +
        ' in namespace ' + object.spec.target.kubeconfigSecretRef.namespace
    # The kubeconfig may be gone, and the right to read it then guards nothing. Whoever
    # may read the Secrets of the module's namespace could take the renewer itself.
    - expression: >-
        !variables.usesRenewer ||
        authorizer.group('').resource('secrets').namespace({{ $home }}).name('latchkey-renewer-' + object.metadata.name).check('get').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec: to change an access that renews itself, you need the right to get secrets/latchkey-renewer-' + object.metadata.name +
        ' in namespace ' + {{ $home }}
    - expression: size(variables.withdrawn) == 0 || size(variables.beyondRenewer) == 0
      messageExpression: >-
        'spec.grants: this would withdraw ' + variables.withdrawn[0] + ' at once, while granting ' + variables.beyondRenewer[0] +
        ' takes a kubeconfig. First add the new grant, with kubectl latchkey connect or a kubeconfig in the Secret. Once that is Ready, remove the old one'
  variables:
    - name: hasRenewer
      expression: "oldObject != null && oldObject.?status.target.renewer.hasValue()"
    - name: usesRenewer
      expression: >-
        oldObject != null && (variables.hasRenewer ||
        object.spec.?target.selfRenew.orValue(false) || oldObject.spec.?target.selfRenew.orValue(false))
    - name: grantable
      expression: "variables.hasRenewer ? oldObject.status.target.renewer.?grantable.orValue([]) : []"
    - name: withdrawn
      expression: >-
        variables.grantable.filter(g, g in oldObject.spec.grants && !(g in object.spec.grants)).map(g, has(g.role) ? g.role : g.clusterRole)
    - name: beyondRenewer
      expression: >-
        object.spec.grants.filter(g, !(g in variables.grantable) && !(g in oldObject.spec.grants)).map(g, has(g.role) ? g.role : g.clusterRole)
    # A remote target's own RBAC limits its grants.
    - name: grants
      expression: >-
        object.spec.grants.filter(g, !has(object.spec.target)).map(g, {
          'role': string(has(g.role) ? g.role : g.clusterRole),
          'roles': has(g.role) ? 'roles' : 'clusterroles',
          'bindings': has(g.namespace) ? 'rolebindings' : 'clusterrolebindings',
          'scope': has(g.namespace) ? string(g.namespace) : '',
          'where': has(g.namespace) ? ' in namespace ' + string(g.namespace) : ' in the whole cluster'
        })
