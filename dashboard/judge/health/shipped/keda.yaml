# Source: kedacore/keda, apis/keda/v1alpha1/condition_types.go.
# While its scalers fail and it falls back on a fixed number of replicas, it stays Ready.
- apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  when: status.?conditions.orValue([]).exists(c, c.type == 'Fallback' && c.status == 'True')
  suspended: status.conditions.exists(c, c.type == 'Paused' && c.status == 'True')
  failed: status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
  current: "false"
  message: "'A trigger fails, so it falls back on a fixed number of replicas.'"
