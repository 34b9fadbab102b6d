{{- /* An answer can be a cluster's credential, so this asks for all that Fleet's own invitation would. */ -}}
{{ include "latchkey.sourcePolicy" (dict "kind" "ClusterInvitation" "resource" "clusterinvitations" "namespace" .Values.latchkey.internal.namespace) }}
{{- range $resource, $group := dict "secrets" "" "clusterregistrations" "fleet.cattle.io" "clusterregistrationtokens" "fleet.cattle.io" }}
    - expression: authorizer.group('{{ $group }}').resource('{{ $resource }}').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      messageExpression: "'you need the right to create {{ $resource }} in namespace ' + request.namespace"
{{- end }}
