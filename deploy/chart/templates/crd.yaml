{{- /* A template, because Helm never upgrades what is in crds/. */}}
{{- if .Values.crd.install }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "labels" (include "dashboard.labels" . | fromYaml) }}
{{- $_ := set $crd.metadata "annotations" (include "dashboard.keep" . | fromYaml) }}
{{ toYaml $crd }}
{{- end }}
