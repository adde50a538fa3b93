# Source: istio/api, meta/v1alpha1/status.proto and analysis/v1alpha1/message.proto.
# Istio's configuration mostly gets no status at all, and errors come as messages of its analyzers.
- apiVersion: networking.istio.io/v1
  kind: [DestinationRule, EnvoyFilter, Gateway, ServiceEntry, Sidecar, VirtualService]
  <<: &analysis
    when: >-
      has(metadata.creationTimestamp) && size(status.?conditions.orValue([])) == 0
      || size(status.?validationMessages.orValue([])) > 0
    failed: status.?validationMessages.orValue([]).exists(m, m.?level.orValue('') in ['ERROR', 'Error', 3])
    current: "true"
    message: >-
      size(status.?validationMessages.orValue([])) == 0 ? 'Istio has reported no error.'
      : 'Istio reports ' + status.validationMessages.map(m,
          m.?type.name.orValue(m.?type.code.orValue(m.?code.orValue('a problem')))).join(', ') + '.'
- apiVersion: security.istio.io/v1
  kind: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
  <<: *analysis
