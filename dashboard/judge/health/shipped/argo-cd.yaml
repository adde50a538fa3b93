# Source: argoproj/argo-cd, the CRD applications.argoproj.io.
# Status also keeps the last sync, whose failure is over once the application is Synced.
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  held: >-
    status.?sync.status.orValue('') == 'OutOfSync' && status.?health.status.orValue('') != 'Degraded'
    && !(spec.?syncPolicy.automated.hasValue() && spec.?syncPolicy.automated.enabled.orValue(true))
    && status.?operationState.phase.orValue('Succeeded') == 'Succeeded'
    && !status.?conditions.orValue([]).exists(c, c.type.endsWith('Error'))
  suspended: status.?health.status.orValue('') == 'Suspended' && status.?sync.status.orValue('') == 'Synced'
  inProgress: status.?operationState.phase.orValue('') in ['Running', 'Terminating']
  failed: >-
    status.?health.status.orValue('') == 'Degraded'
    || status.?conditions.orValue([]).exists(c, c.type.endsWith('Error'))
    || status.?operationState.phase.orValue('') in ['Failed', 'Error'] && status.?sync.status.orValue('') != 'Synced'
  current: status.?health.status.orValue('') == 'Healthy' && status.?sync.status.orValue('') == 'Synced'
  message: >-
    status.?conditions.orValue([]).filter(c, c.type.endsWith('Error'))[?0].message.orValue(
      status.?health.status.orValue('Unknown') + ' and ' + status.?sync.status.orValue('Unknown') + '. '
      + (status.?sync.status.orValue('') != 'Synced' && status.?operationState.phase.orValue('') != 'Succeeded'
         ? status.?operationState.message.orValue('') : status.?health.message.orValue('')))
