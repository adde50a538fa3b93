# Source: cloudnative-pg/cloudnative-pg, api/v1/cluster_types.go, and "Declarative hibernation" in its manual.
# Phases are sentences, and the Ready condition is False all through a sound switchover or upgrade.
- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  held: status.?phase.orValue('') == 'Waiting for user action'
  suspended: status.?conditions.orValue([]).exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True')
  failed: >-
    status.?phase.orValue('').matches('(?i)unrecoverable|cannot|unable|invalid')
    || status.?phase.orValue('') == 'Cluster in healthy state'
       && status.?conditions.orValue([]).exists(c, c.type == 'ContinuousArchiving' && c.status == 'False')
  current: >-
    status.?phase.orValue('') == 'Cluster in healthy state'
    && status.?readyInstances.orValue(0) >= spec.?instances.orValue(0)
  message: >-
    status.?conditions.orValue([]).filter(c, c.type == 'cnpg.io/hibernation' && c.status == 'True'
      || c.type == 'ContinuousArchiving' && c.status == 'False' && status.?phase.orValue('').contains('healthy')
    )[?0].message.orValue(status.?phase.orValue('It has no phase yet') + '. ' + status.?phaseReason.orValue(''))
