{{- with .Values.metrics }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "dashboard.metadata" (list $ "metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # A pod that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector:
    {{- include "dashboard.selector" $ | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
{{- if .serviceMonitor.enabled }}
{{- $metadata := include "dashboard.metadata" (list $ "metrics") | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- mergeOverwrite $metadata (dict "labels" .serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "dashboard.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ quote .serviceMonitor.interval }}}
{{- end }}
{{- if .prometheusRule.enabled }}
{{- $metadata := include "dashboard.metadata" (list $ "alerts") | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- mergeOverwrite $metadata (dict "labels" .prometheusRule.labels) | toYaml | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- end }}
