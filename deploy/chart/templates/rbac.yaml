{{- range $role := list "web" "controller" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "dashboard.metadata" (list $ $role) | nindent 2 }}
{{- include "dashboard.role" (dict "root" $ "rules" (printf "%s-lease" $role) "namespace" $.Release.Namespace "account" $role) }}
{{- end }}

{{- range $namespace := .Values.namespaces | default (list "") }}
{{- range $rules, $account := dict "web" "web" "controller" "controller" "viewer" "" "editor" "" }}
{{- include "dashboard.role" (dict "root" $ "rules" $rules "namespace" $namespace "account" $account) }}
{{- end }}
{{- end }}
