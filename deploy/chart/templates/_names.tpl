{{/* Short enough for the longest suffix of a Service or Deployment. */}}
{{- define "dashboard.name" -}}
{{- $own := ternary .Release.Name (printf "%s-dashboard" .Release.Name) (contains "dashboard" .Release.Name) -}}
{{- .Values.fullnameOverride | default $own | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "dashboard.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dashboard.labels" -}}
{{ include "dashboard.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root and a suffix for the name. */}}
{{- define "dashboard.metadata" -}}
{{- $root := first . -}}
name: {{ include "dashboard.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "dashboard.labels" $root | nindent 2 }}
{{- end }}

{{/* Annotations by which an object outlives the release, under Helm and under Argo CD. */}}
{{- define "dashboard.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- end }}

{{- define "dashboard.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end }}

{{- define "dashboard.url" -}}
{{- if .Values.url -}}
{{ .Values.url | trimSuffix "/" }}
{{- else if .Values.ingress.enabled -}}
{{- with .Values.ingress -}}
{{ ternary "https" "http" .tls.enabled }}://{{ .host }}{{ .path | trimSuffix "/" }}
{{- end -}}
{{- end -}}
{{- end }}
