# The webhook that hears who writes, without its address and its kinds.
# The chart's files/writers.yaml and the demo's dashboard/sandbox/writers.yaml are the same.
name: writers.greetings-dashboard.k8s.test.io
admissionReviewVersions: [v1]
failurePolicy: Ignore
timeoutSeconds: 1
sideEffects: NoneOnDryRun
matchConditions:
  - name: not-a-dry-run
    expression: "!request.dryRun"
  # The rules never name Secrets. This also holds under a wildcard, and for reviews, which carry tokens.
  - name: not-a-secret
    expression: >-
      !(request.resource.group == '' && request.resource.resource == 'secrets') &&
      !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])
  - name: not-bookkeeping
    expression: "!(request.resource.group in ['', 'events.k8s.io', 'coordination.k8s.io'] && request.resource.resource in ['events', 'leases'])"
  - name: not-by-the-control-plane
    expression: >-
      !request.userInfo.username.matches('^system:(node:.*|apiserver|kube-(controller-manager|scheduler))$') &&
      !request.userInfo.username.matches('^system:serviceaccount:kube-system:(.*-(controller|garbage-collector)|' +
      'horizontal-pod-autoscaler|persistent-volume-binder|root-ca-cert-publisher|bootstrap-signer)$')
  - name: not-an-operators-own-object
    expression: >-
      !request.userInfo.username.startsWith('system:serviceaccount:') ||
      !(oldObject == null ? object : oldObject).metadata.?ownerReferences.orValue([]).exists(owner,
      owner.?controller.orValue(false))
  # Such as a finalizer, a status without its subresource, or an apply that changes nothing.
  - name: not-an-operators-step
    expression: >-
      !request.userInfo.username.startsWith('system:serviceaccount:') || request.operation != 'UPDATE' ||
      object.metadata.?labels != oldObject.metadata.?labels ||
      object.metadata.?annotations != oldObject.metadata.?annotations ||
      [object, oldObject].exists(state, state.exists(key,
      !(key in ['metadata', 'status']) && object[?key] != oldObject[?key]))
