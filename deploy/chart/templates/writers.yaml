{{- if (.Values.writers | default dict).enabled }}
{{- $name := printf "%s-writers" (include "dashboard.name" .) }}
{{- /* An upgrade keeps the certificate and the token. Where nothing can be looked up, web takes up the new ones. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $data }}
  {{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
  {{- $pair := genSelfSignedCert "writers" nil (list $host) 36500 }}
  {{- $data = dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) "token" (randAlphaNum 64 | lower | b64enc) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "dashboard.metadata" (list . "writers") | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
---
# Apart from web's Service, which may be a load balancer.
apiVersion: v1
kind: Service
metadata:
  {{- include "dashboard.metadata" (list . "writers") | nindent 2 }}
spec:
  selector:
    {{- include "dashboard.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: writers, port: 443, targetPort: writers}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- /* Namespaced releases may share a name, and this has no namespace. */}}
  name: {{ $name }}.{{ .Release.Namespace }}
  labels:
    {{- include "dashboard.labels" . | nindent 4 }}
webhooks:
  - clientConfig:
      caBundle: {{ get $data "tls.crt" }}
      service:
        namespace: {{ quote .Release.Namespace }}
        name: {{ $name }}
        path: /{{ b64dec $data.token }}
    rules:
      {{- range include "dashboard.kinds" . | splitList "," }}
      {{- $parts := splitList "." . }}
      - apiGroups: [{{ rest $parts | join "." | quote }}]
        apiVersions: ["*"]
        resources: [{{ first $parts | quote }}, "{{ first $parts }}/scale"]
        operations: [CREATE, UPDATE, DELETE]
        {{- if $.Values.namespaces }}
        scope: Namespaced
        {{- end }}
      {{- end }}
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
    {{- .Files.Get "files/writers.yaml" | fromYaml | toYaml | nindent 4 }}
{{- end }}
