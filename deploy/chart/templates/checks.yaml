{{- /* Refuses values that the schema cannot explain. Renders nothing. */}}
{{- if not .Values.image.repository }}
  {{- fail "image.repository is required: build the Dockerfile, push the image, and name it here." }}
{{- end }}

{{- if .Values.database.existingSecret }}
  {{- if not .Values.secretKey.existingSecret }}
    {{- fail "secretKey.existingSecret is required with PostgreSQL, or each pod would make a key of its own and reject the sessions of the others. Make one: kubectl create secret generic NAME --from-literal=secret-key=$(openssl rand -hex 32)" }}
  {{- end }}
{{- else if gt (int .Values.web.replicas) 1 }}
  {{- fail "web.replicas: several replicas need PostgreSQL. Set database.existingSecret, or run one." }}
{{- end }}

{{- if ne (empty .Values.clusters.existingSecret) (empty .Values.clusters.contexts) }}
  {{- fail "clusters needs both existingSecret and contexts. Make the Secret: kubectl create secret generic NAME --from-file=config=KUBECONFIG" }}
{{- end }}

{{- if has "*" .Values.kinds }}
  {{- fail "kinds: RBAC cannot grant * without granting Secrets. List the API groups instead, such as *.cert-manager.io." }}
{{- end }}
{{- if has "secrets" (concat .Values.kinds (.Values.editableKinds | default list)) }}
  {{- fail "kinds: Secrets are no kind to choose. Remove secrets from kinds and editableKinds, and see the value secrets." }}
{{- end }}
{{- $kinds := include "dashboard.kinds" . | splitList "," }}
{{- if and .Values.logs.enabled (not (has "pods" $kinds)) }}
  {{- fail "logs.enabled: logs are shown on the pages of Pods. Add pods or @workloads to kinds." }}
{{- end }}
{{- range .Values.editableKinds }}
  {{- $group := splitList "." . | rest | join "." }}
  {{- if has $group (list "rbac.authorization.k8s.io" "admissionregistration.k8s.io" "apiextensions.k8s.io" "apiregistration.k8s.io") }}
    {{- fail (printf "editableKinds: whoever writes %s controls the cluster, so it is never editable. Remove it." .) }}
  {{- end }}
  {{- if not (or (has . $kinds) (has (printf "*.%s" $group) $kinds)) }}
    {{- fail (printf "editableKinds: %s is not among kinds. Add it there, or remove it here." .) }}
  {{- end }}
{{- end }}

{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
  {{- fail "ingress.host is required: the dashboard answers only to its own name." }}
{{- end }}
{{- with .Values.signin.oidc }}
  {{- if ne (empty .issuer) (empty .clientId) }}
    {{- fail "signin.oidc needs both issuer and clientId. Copy them from the provider." }}
  {{- end }}
{{- end }}
{{- with .Values.metrics }}
  {{- if and (not .enabled) (or .serviceMonitor.enabled .prometheusRule.enabled) }}
    {{- fail "metrics.enabled is false, so a ServiceMonitor or PrometheusRule would find nothing. Set it to true." }}
  {{- end }}
{{- end }}
