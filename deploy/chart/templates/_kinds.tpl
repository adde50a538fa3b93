{{/*
The kinds, separated by commas, with @workloads spelt out as in dashboard/cluster/kind_patterns.py.
A Role cannot grant the kinds that have no namespace, so namespaced mode leaves them out.
*/}}
{{- define "dashboard.kinds" -}}
{{- $workloads := list
  "deployments.apps"
  "statefulsets.apps"
  "daemonsets.apps"
  "cronjobs.batch"
  "jobs.batch"
  "replicasets.apps"
  "replicationcontrollers"
  "pods"
  "services"
  "ingresses.networking.k8s.io"
  "configmaps"
  "persistentvolumeclaims"
  "storageclasses.storage.k8s.io"
  "serviceaccounts"
  "horizontalpodautoscalers.autoscaling"
  "poddisruptionbudgets.policy"
  "networkpolicies.networking.k8s.io"
  "resourcequotas"
  "limitranges"
  "namespaces"
  "roles.rbac.authorization.k8s.io"
  "rolebindings.rbac.authorization.k8s.io"
  "clusterroles.rbac.authorization.k8s.io"
  "clusterrolebindings.rbac.authorization.k8s.io"
}}
{{- if .Values.namespaces }}
  {{- $workloads = without $workloads "storageclasses.storage.k8s.io" "namespaces" "clusterroles.rbac.authorization.k8s.io" "clusterrolebindings.rbac.authorization.k8s.io" }}
{{- end }}
{{- $kinds := list }}
{{- range .Values.kinds }}{{ $kinds = concat $kinds (ternary $workloads (list .) (eq . "@workloads")) }}{{ end }}
{{- uniq $kinds | join "," }}
{{- end }}
