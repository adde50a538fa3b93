# Source: argoproj/argo-rollouts, pkg/apis/rollouts/v1alpha1/types.go.
# The phase sums it up. The conditions say Healthy=False all through a sound rollout, and a pause
# either ends by itself or waits for a promotion.
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  when: has(status.phase)
  held: >-
    status.phase == 'Paused' && status.?currentPodHash.orValue('') != status.?stableRS.orValue('?')
    && (spec.?paused.orValue(false) || !status.?pauseConditions.orValue([]).exists(p,
      p.reason == 'CanaryPauseStep'
        && spec.?strategy.canary.steps[?status.?currentStepIndex.orValue(0)].pause.duration.hasValue()
      || p.reason == 'BlueGreenPause' && spec.?strategy.blueGreen.autoPromotionEnabled.orValue(true)))
  inProgress: >-
    has(spec.workloadRef) && has(status.workloadObservedGeneration) && status.workloadObservedGeneration
    != metadata.?annotations[?'rollout.argoproj.io/workload-generation'].orValue(status.workloadObservedGeneration)
  failed: status.phase == 'Degraded'
  current: status.phase == 'Healthy'
  message: "'The rollout is ' + status.phase + '. ' + status.?message.orValue('')"
