{{- /*
CEL cannot read the name inside a request, so the hooks decide on that, and this keeps
everyone else from deciding. Another approver may be the same user as the hooks, so an
approval of theirs is known by its reason too. It is rendered whatever the settings are.
*/ -}}
{{- $approval := .Values.latchkey.internal.joins.approval }}
{{ include "latchkey.policy" (dict "kind" "CertificateSigningRequest" "namespace" .Values.latchkey.internal.namespace) }}
  matchConstraints:
    resourceRules:
      - apiGroups: [certificates.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [certificatesigningrequests]
      - apiGroups: [certificates.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [certificatesigningrequests/approval]
  matchConditions:
    - name: made-with-a-join-token
      expression: >-
        'system:bootstrappers:latchkey' in object.spec.?groups.orValue([]) ||
        object.metadata.?annotations[?'latchkey.dev/probe'].hasValue()
  variables:
    - name: latchkey
      expression: {{ .Values.latchkey.internal.user | toJson | toJson }}
    - name: newApprovals
      expression: >-
        oldObject == null || oldObject.?status.?conditions.orValue([]).exists(c, c.type == 'Approved') ? [] :
        object.?status.?conditions.orValue([]).filter(c, c.type == 'Approved').map(c, c.?reason.orValue(''))
  validations:
    {{- include "latchkey.probe" . | nindent 4 }}
    - expression: oldObject != null || object.spec.signerName == 'kubernetes.io/kube-apiserver-client-kubelet'
      reason: Forbidden
      message: a join token from Latchkey may ask only the signer kubernetes.io/kube-apiserver-client-kubelet
    # CEL sees base64, in which 8,192 bytes are 10,923 characters and one of padding.
    - expression: oldObject != null || string(object.spec.request).replace('=', '').size() <= 10923
      reason: RequestEntityTooLarge
      message: a join token from Latchkey may make a request of at most 8 KiB
    # This right goes when node tokens are disabled, which a token outlasts by some seconds.
    - expression: oldObject != null || authorizer.group('latchkey.dev').resource('joins').check('create').allowed()
      reason: Forbidden
      message: Latchkey's node tokens are disabled
{{- if eq $approval "Manual" }}
    - expression: >-
        variables.newApprovals.all(reason, reason == 'KubectlApprove' &&
        request.userInfo.username != variables.latchkey && !request.userInfo.username.startsWith('system:serviceaccount:'))
      reason: Forbidden
      message: only a person may approve a request made with a join token from Latchkey, with kubectl certificate approve
{{- else if ne $approval "Always" }}
    - expression: variables.newApprovals.all(reason, reason == 'NewNode' && request.userInfo.username == variables.latchkey)
      reason: Forbidden
      message: only Latchkey may approve a request made with one of its join tokens, because nodeTokens.approval is NewNodesOnly
{{- end }}
