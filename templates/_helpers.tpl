{{- /* Deckhouse's linter asks for these on all that a module renders. */ -}}
{{- define "latchkey.labels" -}}
labels:
  app.kubernetes.io/name: latchkey
  heritage: deckhouse
  module: latchkey
{{- end -}}

{{- define "latchkey.joinSubjects" -}}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:bootstrappers:latchkey
{{- end -}}

{{- /* Deckhouse keeps its releases in a namespace of its own. This is empty on any other host. */ -}}
{{- define "latchkey.inDeckhouse" -}}
{{- if ne .Values.latchkey.internal.namespace .Release.Namespace }}true{{ end -}}
{{- end -}}

{{- /*
The start of the admission policy for a kind, up to what it matches. It outlives
the module, so that nothing is done unchecked while that is disabled.
*/ -}}
{{- define "latchkey.policy" -}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ lower .kind }}.latchkey.dev
  annotations:
    helm.sh/resource-policy: keep
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  policyName: {{ lower .kind }}.latchkey.dev
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ lower .kind }}.latchkey.dev
  annotations:
    helm.sh/resource-policy: keep
    # This is how kubectl latchkey finds the module, with or without a Pod.
    latchkey.dev/namespace: {{ .namespace | quote }}
    {{- with .annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  failurePolicy: Fail
{{- end -}}

{{- /* The first validation of every policy. */ -}}
{{- define "latchkey.probe" -}}
- expression: "request.operation != 'CREATE' || !object.metadata.?annotations[?'latchkey.dev/probe'].hasValue()"
  message: the annotation latchkey.dev/probe is how Latchkey learns that this policy is in force
{{- end -}}

{{- /* The start of the policy for one of Latchkey's kinds, up to its own validations. */ -}}
{{- define "latchkey.sourcePolicy" -}}
{{ include "latchkey.policy" . }}
  matchConstraints:
    resourceRules:
      - apiGroups: [latchkey.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ .resource }}]
  matchConditions:
    - name: asks-for-something
      expression: >-
        oldObject == null || object.spec != oldObject.spec ||
        !(object.metadata.?annotations[?'latchkey.dev/admitted'].orValue('') in
        ['', oldObject.metadata.?annotations[?'latchkey.dev/admitted'].orValue('')])
  validations:
    {{- include "latchkey.probe" . | nindent 4 }}
{{- end -}}

{{- define "latchkey.viewRules" -}}
rules:
  - apiGroups: [latchkey.dev]
    resources: [accesses, clusteraccesses, clusterinvitations, registrations]
    verbs: [get, list, watch]
{{- end -}}

{{- /* An Access takes no right that its author lacks, so whoever edits a namespace may have these. */ -}}
{{- define "latchkey.tenantRules" -}}
rules:
  - apiGroups: [latchkey.dev]
    resources: [accesses]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end -}}

{{- define "latchkey.gatewayUser" -}}
system:serviceaccount:{{ .Values.latchkey.internal.namespace }}:latchkey-gateway
{{- end -}}

{{- define "latchkey.editRules" -}}
rules:
  - apiGroups: [latchkey.dev]
    resources: [accesses, clusteraccesses, clusterinvitations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [latchkey.dev]
    resources: [registrations]
    verbs: [get, list, watch]
  # This is how kubectl latchkey finds the module.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [clusteraccess.latchkey.dev]
    verbs: [get]
{{- end -}}
