{{/* Takes a list of kinds and a list of verbs. checks.yaml keeps Secrets and the core group's * out of `kinds`. */}}
{{- define "dashboard.rules" -}}
{{- $verbs := last . }}
{{- range first . }}
{{- $parts := splitList "." . }}
- apiGroups: [{{ rest $parts | join "." | quote }}]
  resources: [{{ first $parts | quote }}]
  verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}

{{/* Like the built-in role view, it lets people read RBAC only if `kinds` names those kinds. */}}
{{- define "dashboard.rules.viewer" -}}
{{- $kinds := list }}
{{- range include "dashboard.kinds" . | splitList "," }}
  {{- if or (has . $.Values.kinds) (not (hasSuffix ".rbac.authorization.k8s.io" .)) }}{{ $kinds = append $kinds . }}{{ end }}
{{- end }}
{{- include "dashboard.rules" (list (append $kinds "events" | uniq) (list "get" "list" "watch")) }}
{{- if .Values.logs.enabled }}
{{- include "dashboard.rules" (list (list "pods/log") (list "get")) }}
{{- end }}
{{- end }}

{{/* Undo reads a workload's revisions, and the preview of Scale looks for its autoscaler. */}}
{{- define "dashboard.rules.rollouts" -}}
{{- $autoscalers := "horizontalpodautoscalers.autoscaling" }}
{{- $needs := dict
  "deployments.apps" (list "replicasets.apps" $autoscalers)
  "statefulsets.apps" (list "controllerrevisions.apps" $autoscalers)
  "daemonsets.apps" (list "controllerrevisions.apps")
  "replicasets.apps" (list $autoscalers)
  "replicationcontrollers" (list $autoscalers)
}}
{{- $kinds := list }}
{{- range .Values.editableKinds }}{{ $kinds = concat $kinds (get $needs . | default list) }}{{ end }}
{{- include "dashboard.rules" (list (uniq $kinds) (list "get" "list")) }}
{{- end }}

{{- define "dashboard.rules.editor" -}}
{{ include "dashboard.rules.viewer" . }}
{{- include "dashboard.rules" (list .Values.editableKinds (list "create" "update" "patch" "delete")) }}
{{- include "dashboard.rules.rollouts" . }}
{{- end }}

{{- define "dashboard.rules.web" -}}
{{ include "dashboard.rules.viewer" . }}
{{- $own := ternary (list "secrets") list (eq (toString .Values.secrets) "metadata") }}
{{- range include "dashboard.kinds" . | splitList "," }}
  {{- if and (hasSuffix ".rbac.authorization.k8s.io" .) (not (has . $.Values.kinds)) }}{{ $own = append $own . }}{{ end }}
{{- end }}
{{- include "dashboard.rules" (list $own (list "get" "list" "watch")) }}
{{- include "dashboard.rules" (list .Values.editableKinds (list "create" "patch" "delete")) }}
{{- include "dashboard.rules.rollouts" . }}
{{- if .Values.namespaces }}
{{- /* In a Role, this covers the Role's own namespace. */}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
{{- else }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- if .Values.signin.tokens }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{- end }}
{{- end }}
{{- end }}

{{- define "dashboard.rules.controller" -}}
- apiGroups: [k8s.test.io]
  resources: [greetings]
  verbs: [get, list, watch]
- apiGroups: [k8s.test.io]
  resources: [greetings/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update]
- apiGroups: [""]
  resources: [events]
  verbs: [get, create, patch]
{{- end }}

{{- define "dashboard.rules.web-lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [greetings-controller]
  verbs: [get]
{{- end }}

{{- define "dashboard.rules.controller-lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [greetings-controller]
  verbs: [get, update]
{{- /* RBAC cannot limit a create by name. */}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
{{- end }}

{{/* Takes root, rules, a namespace or "" for the whole cluster, and the account to bind, if any. */}}
{{- define "dashboard.role" -}}
{{- $name := include "dashboard.name" .root }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" (printf "%s-%s" $name .rules) "labels" (include "dashboard.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- include (printf "dashboard.rules.%s" .rules) .root | trim | nindent 2 }}
{{- if .account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-{{ .account }}
    namespace: {{ quote .root.Release.Namespace }}
{{- end }}
{{- end }}
