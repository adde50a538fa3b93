# Source: open-telemetry/opentelemetry-operator, internal/status/collector/collector.go.
# The count is a text such as "1/2". A sidecar has none, and a DaemonSet has none in some versions.
- apiVersion: opentelemetry.io/v1beta1
  kind: OpenTelemetryCollector
  when: has(status.version) && !has(status.conditions)
  current: >-
    has(status.scale) && has(status.scale.statusReplicas)
    ? status.scale.statusReplicas.split('/')[0] == status.scale.statusReplicas.split('/')[1]
      && (status.scale.statusReplicas != '0/0' || spec.?replicas.orValue(1) == 0)
    : spec.?mode.orValue('deployment') in ['sidecar', 'daemonset']
  message: >-
    status.?scale.statusReplicas.hasValue() ? status.scale.statusReplicas.replace('/', ' of ') + ' replicas are ready.'
    : 'The operator has seen it, and counts no replicas.'
