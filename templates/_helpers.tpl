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

{{- /*
The start of the admission policy for a kind, up to its own validations. It
outlives the module, so that nothing is made unchecked while that is disabled.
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
  {{- include "latchkey.labels" . | nindent 2 }}
spec:
  failurePolicy: Fail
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
    - expression: "!object.metadata.?annotations[?'latchkey.dev/probe'].hasValue()"
      message: the annotation latchkey.dev/probe is how Latchkey learns that this policy is in force
{{- end -}}
