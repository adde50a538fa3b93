# Source: cert-manager/cert-manager, pkg/apis/acme/v1/types_order.go.
# In ACME, "ready" means ready to be finalized. Only "valid" is the end.
- apiVersion: acme.cert-manager.io/v1
  kind: [Order, Challenge]
  failed: status.?state.orValue('') in ['invalid', 'expired', 'errored']
  current: status.?state.orValue('') == 'valid'
  message: "'The ACME state is ' + status.?state.orValue('not known yet') + '. ' + status.?reason.orValue('')"
