{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range $role := list "web" "controller" }}
{{- $in := dict }}
{{- $out := list "dns" "apiServer" }}
{{- if $.Values.metrics.enabled }}{{ $_ := set $in "metrics" $policy.metrics }}{{ end }}
{{- if eq $role "web" }}
  {{- $_ := set $in "http" $policy.ingress }}
  {{- if ($.Values.writers | default dict).enabled }}{{ $_ := set $in "writers" ($policy.writers | default dict) }}{{ end }}
  {{- if $.Values.database.existingSecret }}{{ $out = append $out "database" }}{{ end }}
  {{- if $.Values.clusters.contexts }}{{ $out = append $out "clusters" }}{{ end }}
  {{- if $.Values.signin.oidc.issuer }}{{ $out = append $out "identityProvider" }}{{ end }}
  {{- if $.Values.notifications.existingSecret }}{{ $out = append $out "notifications" }}{{ end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "dashboard.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "dashboard.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  policyTypes: [Ingress, Egress]
  {{- with $in }}
  ingress:
    {{- range $port, $peers := . }}
    - ports:
        - {protocol: TCP, port: {{ $port }}}
      {{- with $peers.from }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- end }}
  egress:
    {{- range $service := $out }}
    {{- $peers := get $policy $service }}
    - ports:
        {{- range $peers.ports }}
        - {protocol: TCP, port: {{ . }}}
        {{- if eq $service "dns" }}
        - {protocol: UDP, port: {{ . }}}
        {{- end }}
        {{- end }}
      {{- with $peers.to }}
      to: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
