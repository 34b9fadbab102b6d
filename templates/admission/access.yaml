{{- /* An Access gives its author only what they could get by hand. */ -}}
{{ include "latchkey.sourcePolicy" (dict "kind" "Access" "resource" "accesses" "namespace" .Values.latchkey.internal.namespace) }}
    - expression: >-
        authorizer.group('').resource('serviceaccounts').subresource('token')
        .namespace(request.namespace).name(object.spec.serviceAccountName).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'spec.serviceAccountName: you need the right to create serviceaccounts/token for ' + object.spec.serviceAccountName +
        ' in namespace ' + request.namespace
    - expression: authorizer.group('').resource('secrets').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      messageExpression: "'you need the right to create secrets in namespace ' + request.namespace"
    # The hooks keep every spec in memory, and the schema cannot bound these parts.
    - expression: >-
        variables.values.all(items, items.all(item, type(item) == string || type(item) == int || type(item) == bool))
      message: >-
        spec.logins: a claim's value is a string or a list of them. Put a fraction in quotes,
        and name a nested claim by its path, such as kubernetes.io/namespace
    - expression: >-
        variables.logins.map(login, login.claims.map(name, size(name)).sum()).sum() +
        variables.values.map(items, items.map(item, type(item) == string ? size(item) + 2 : 2).sum()).sum() <= 4096
      message: "spec.logins: the claims have over 4 KiB together: use prefixes, or several accesses"
    - expression: >-
        object.spec.?outputs.orValue([]).map(output,
          [output.?labels.orValue({}), output.?annotations.orValue({})].map(texts, texts.map(key, size(key) + size(texts[key])).sum()).sum() +
          size(output.?argoCD.?name.orValue('')) + size(output.?argoCD.?project.orValue('')) + 64 * size(output.?argoCD.?namespaces.orValue([]))
        ).sum() <= 8192
      message: "spec.outputs: the labels, annotations and options have over 8 KiB together: remove some"
  variables:
    - name: logins
      expression: object.spec.?logins.orValue([])
    # CEL cannot flatten a list here, and the CRD caps this one at 8.
    - name: claims
      expression: >-
        []
        {{- range $i := until 8 }}
        + (size(variables.logins) > {{ $i }} ? variables.logins[{{ $i }}].claims.map(name, dyn(variables.logins[{{ $i }}].claims[name])) : [])
        {{- end }}
    - name: values
      expression: "variables.claims.map(value, type(value) == list ? value : dyn([value]))"
