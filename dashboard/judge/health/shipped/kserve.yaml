# Source: kserve/kserve, pkg/apis/serving/v1beta1/inference_service_status.go.
# While a new model loads, Ready speaks of the old one, or is False without anything being wrong.
- apiVersion: serving.kserve.io/v1beta1
  kind: InferenceService
  when: >-
    status.?modelStatus.transitionStatus.orValue('') in ['InProgress', 'BlockedByFailedLoad', 'InvalidSpec']
    && !status.?conditions.orValue([]).exists(c, c.type == 'Stopped' && c.status == 'True')
  failed: >-
    status.modelStatus.transitionStatus != 'InProgress'
    || status.?conditions.orValue([]).exists(c,
         c.status == 'False' && c.?reason.orValue('').matches('Failed|Exceeded|ExitCode'))
  current: "false"
  message: >-
    'The change of model is ' + status.modelStatus.transitionStatus + '. '
    + status.?modelStatus.lastFailureInfo.message.orValue('')
