# Source: strimzi/strimzi-kafka-operator, KafkaRebalanceState.java.
# ProposalReady sounds like the end, but nothing moves until the proposal is approved.
- apiVersion: kafka.strimzi.io/v1beta2
  kind: KafkaRebalance
  when: status.?conditions.orValue([]).exists(c, c.type == 'ProposalReady' && c.status == 'True')
  held: >-
    metadata.?annotations[?'strimzi.io/rebalance'].orValue('') != 'approve'
    && metadata.?annotations[?'strimzi.io/rebalance-auto-approval'].orValue('') != 'true'
  current: "false"
  message: "'A proposal is ready. It is carried out once it has the annotation strimzi.io/rebalance=approve.'"
