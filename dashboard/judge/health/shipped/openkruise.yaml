# Sources: openkruise/kruise, apis/apps/v1alpha1/cloneset_types.go; openkruise/rollouts, api/v1beta1/rollout_types.go.
# A partition keeps Pods on the old revision on purpose.
- apiVersion: apps.kruise.io/v1alpha1
  kind: CloneSet
  held: >-
    spec.?updateStrategy.paused.orValue(false)
    && status.?updatedReplicas.orValue(0) < status.?expectedUpdatedReplicas.orValue(status.?replicas.orValue(0))
  failed: status.?conditions.orValue([]).exists(c, c.type.startsWith('Failed') && c.status == 'True')
  current: >-
    status.?replicas.orValue(0) == spec.?replicas.orValue(1)
    && status.?availableReplicas.orValue(0) >= spec.?replicas.orValue(1)
    && status.?updatedReplicas.orValue(0) >= status.?expectedUpdatedReplicas.orValue(
         spec.?updateStrategy.partition.orValue(0) in [0, '0%'] ? spec.?replicas.orValue(1) : 0)
  message: >-
    status.?conditions.orValue([]).filter(c, c.type.startsWith('Failed') && c.status == 'True')[?0].message.orValue(
      '%d of %d replicas are available, and %d updated.'.format(
        [status.?availableReplicas.orValue(0), spec.?replicas.orValue(1), status.?updatedReplicas.orValue(0)]))
# A step that pauses without a duration waits for a person.
- apiVersion: rollouts.kruise.io/v1beta1
  kind: Rollout
  when: status.?phase.orValue('') == 'Progressing' && status.?canaryStatus.currentStepState.orValue('') == 'StepPaused'
  held: "!spec.?strategy.canary.steps[?status.?canaryStatus.currentStepIndex.orValue(1) - 1].pause.duration.hasValue()"
  current: "false"
  message: status.?message.orValue('The rollout pauses at a step.')
