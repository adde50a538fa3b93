# Source: fluxcd/source-controller, docs/spec/v1/helmrepositories.md.
# An OCI repository only holds an address, and never gets a status.
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  when: spec.?type.orValue('') == 'oci' && size(status.?conditions.orValue([])) == 0
  current: spec.type == 'oci'
  message: "'An OCI repository is ready for use as soon as it exists.'"
