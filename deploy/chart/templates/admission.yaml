{{- if .Values.admissionPolicy.enabled }}
{{- $account := printf "%s-controller" (include "dashboard.name" .) }}
{{- /* Namespaced releases may share a name, and a policy has no namespace. */}}
{{- $name := printf "%s.%s" $account .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "dashboard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}'
  variables:
    - name: name
      expression: object.metadata.name
    # A name past 253 characters is cut, and ends in a dash and ten digits of a hash.
    - name: owners
      expression: >-
        object.metadata.?ownerReferences.orValue([]).filter(owner,
          owner.kind == 'Greeting' && owner.apiVersion.startsWith('k8s.test.io/') && (
            variables.name == 'greeting-' + owner.name ||
            size(owner.name) > 244 && variables.name.matches('^greeting-.+-[0-9a-f]{10}$') &&
            ('greeting-' + owner.name).startsWith(variables.name.substring(0, size(variables.name) - 11))
          )
        ).map(owner, owner.name)
  validations:
    - expression: size(variables.owners) > 0
      message: The controller may write only a ConfigMap that is owned by a Greeting and named after it.
    - expression: >-
        oldObject == null || oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.kind == 'Greeting' && owner.apiVersion.startsWith('k8s.test.io/') && owner.name in variables.owners
        )
      message: The controller may not take over a ConfigMap that its Greeting does not own.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "dashboard.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
