{{/* 0 is no limit. The rest of the volume, at least 32 MB, is for SQLite's log and the file system itself. */}}
{{- define "dashboard.historyMB" -}}
{{- $volume := .Values.persistence }}
{{- if not (kindIs "invalid" .Values.history.maxMB) }}
  {{- int64 .Values.history.maxMB }}
{{- else if and $volume.enabled (not $volume.existingClaim) (not .Values.database.existingSecret) }}
  {{- $units := dict "K" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
  {{- $unit := regexFind "[A-Za-z]+$" $volume.size }}
  {{- $megabytes := divf (mulf (trimSuffix $unit $volume.size) (get $units $unit)) 1048576 }}
  {{- minf (mulf $megabytes 0.8) (subf $megabytes 32) | int64 | max 1 }}
{{- end }}
{{- end }}

{{/* Takes the root and the role. A variable in extraEnv replaces the chart's own of that name. */}}
{{- define "dashboard.env" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $plain := dict
  "DASHBOARD_DATA_DIR" "/data"
  "DASHBOARD_CLUSTER" $values.cluster
  "DASHBOARD_NAMESPACES" (join "," $values.namespaces)
  "DASHBOARD_LOG_FORMAT" $values.logFormat
  "DASHBOARD_METRICS_BIND" (ternary (printf "%s:9090" $values.bindAddress) "" $values.metrics.enabled)
}}
{{- $secrets := dict }}
{{- if eq (last .) "web" }}
  {{- $plain = merge $plain (dict
    "DASHBOARD_URL" (include "dashboard.url" $root)
    "DASHBOARD_CONTEXTS" (join "," $values.clusters.contexts)
    "DASHBOARD_KINDS" (include "dashboard.kinds" $root)
    "DASHBOARD_EDITABLE_KINDS" (join "," $values.editableKinds)
    "DASHBOARD_SECRETS" (ternary "metadata" "" (eq (toString $values.secrets) "metadata"))
    "DASHBOARD_HEALTH" (ternary "" (toJson $values.health) (empty $values.health))
    "DASHBOARD_HEALTH_RULES" (ternary "" "/etc/health/rules.yaml" (empty $values.healthRules))
    "DASHBOARD_HISTORY_DAYS" $values.history.days
    "DASHBOARD_HISTORY_REVISIONS" $values.history.revisions
    "DASHBOARD_HISTORY_MB" (include "dashboard.historyMB" $root | int64)
    "DASHBOARD_HISTORY_OFF" (join "," $values.history.skipKinds)
    "DASHBOARD_HISTORY_REDACT" (join "," $values.history.redact | default "none")
    "DASHBOARD_AUDIT_DAYS" $values.history.auditDays
    "DASHBOARD_TRUSTED_PROXIES" (join "," $values.trustedProxies)
    "DASHBOARD_TOKEN_SIGNIN" (toString $values.signin.tokens)
    "DASHBOARD_STAFF_GROUPS" (join "," $values.signin.staffGroups)
  ) }}
  {{- $secrets = dict "DATABASE_URL" $values.database "DASHBOARD_SECRET_KEY" $values.secretKey }}
  {{- if ($values.writers | default dict).enabled }}
    {{- /* Private GKE clusters let the API server reach Pods only on 443 and this port. */}}
    {{- $_ := set $plain "DASHBOARD_WRITERS_BIND" (printf "%s:10250" $values.bindAddress) }}
    {{- $_ := set $plain "DASHBOARD_WRITERS_DIR" "/etc/writers" }}
  {{- end }}
  {{- $proxy := $values.signin.proxy | default dict }}
  {{- if $proxy.addresses }}
    {{- $plain = merge $plain (dict
      "DASHBOARD_AUTH_PROXIES" (join "," $proxy.addresses)
      "DASHBOARD_AUTH_PROXY_USER_HEADER" $proxy.userHeader
      "DASHBOARD_AUTH_PROXY_GROUPS_HEADER" $proxy.groupsHeader
      "DASHBOARD_AUTH_PROXY_PREFIX" $proxy.prefix
    ) }}
  {{- end }}
  {{- $_ := set $secrets "DASHBOARD_NOTIFY" $values.notifications }}
  {{- $oidc := $values.signin.oidc }}
  {{- if $oidc.issuer }}
    {{- $params := list }}
    {{- range $name, $value := $oidc.authParams }}{{ $params = append $params (printf "%s=%s" $name $value) }}{{ end }}
    {{- $plain = merge $plain (dict
      "DASHBOARD_OIDC_ISSUER" $oidc.issuer
      "DASHBOARD_OIDC_CLIENT_ID" $oidc.clientId
      "DASHBOARD_OIDC_SCOPES" (join " " $oidc.scopes)
      "DASHBOARD_OIDC_AUTH_PARAMS" (join "," $params)
      "DASHBOARD_OIDC_USERNAME_CLAIM" $oidc.usernameClaim
      "DASHBOARD_OIDC_GROUPS_CLAIM" $oidc.groupsClaim
      "DASHBOARD_OIDC_PREFIX" $oidc.prefix
    ) }}
    {{- $_ := set $secrets "DASHBOARD_OIDC_CLIENT_SECRET" $oidc.clientSecret }}
  {{- end }}
  {{- if and $values.privateCA.configMap $values.privateCA.oidc $oidc.issuer }}
    {{- $_ := set $plain "DASHBOARD_OIDC_CA_FILE" "/etc/private-ca/ca.crt" }}
  {{- end }}
  {{- if and $values.privateCA.configMap $values.privateCA.database }}
    {{- $plain = merge $plain (dict "PGSSLROOTCERT" "/etc/private-ca/ca.crt" "PGSSLMODE" "verify-full") }}
  {{- end }}
{{- end }}

{{- $env := list }}
{{- range $name, $value := $plain }}
  {{- /* Without DASHBOARD_EDITABLE_KINDS, Greetings would be editable. */}}
  {{- if or $value (eq $name "DASHBOARD_EDITABLE_KINDS") }}
    {{- $env = append $env (dict "name" $name "value" (toString $value)) }}
  {{- end }}
{{- end }}
{{- range $name, $secret := $secrets }}
  {{- if $secret.existingSecret }}
    {{- $source := dict "secretKeyRef" (dict "name" $secret.existingSecret "key" $secret.key) }}
    {{- $env = append $env (dict "name" $name "valueFrom" $source) }}
  {{- end }}
{{- end }}
{{- range $extra := concat $values.extraEnv (get $values (last .)).extraEnv }}
  {{- $others := list }}
  {{- range $env }}{{ if ne .name $extra.name }}{{ $others = append $others . }}{{ end }}{{ end }}
  {{- $env = append $others $extra }}
{{- end }}
{{- toYaml $env }}
{{- end }}
