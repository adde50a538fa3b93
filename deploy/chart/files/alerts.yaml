# Prometheus rules. `namespace` is the scrape target's, so each installation alerts by itself.
# They use only the dashboard's own metrics: every other controller exports controller-runtime's names too.
groups:
  - name: greetings-dashboard
    rules:
      - alert: GreetingsDashboardDown
        expr: absent(greetings_dashboard_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No process of the dashboard answers a scrape.
          description: Nothing is reconciled or recorded, or else Prometheus cannot reach the metrics port.
          runbook: docs/operate/operations.md#greetingsdashboarddown

      - alert: GreetingsDashboardNoLeader
        expr: max by (namespace, name) (greetings_dashboard_lease_held) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Nobody holds the Lease {{ $labels.name }}.
          description: Changes are accepted, but nothing acts on them or writes their status.
          runbook: docs/operate/operations.md#greetingsdashboardnoleader

      - alert: GreetingsDashboardWatchStale
        expr: sum without (phase) (greetings_dashboard_watches{phase=~"Loading|Stale|Forbidden"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A watch for {{ $labels.kind }} is not live on {{ $labels.instance }}.
          description: That process works from old data on {{ $labels.resource }}.
          runbook: docs/operate/operations.md#greetingsdashboardwatchstale

      # Stalled=True makes an object of any kind Failed, as do the words of kinds without that condition.
      - alert: GreetingsDashboardObjectsStalled
        expr: max by (namespace, cluster, kind, object_namespace) (greetings_dashboard_failed_objects) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value }} of {{ $labels.kind }}{{ with $labels.object_namespace }} in {{ . }}{{ end }}
            stalled or failed.
          description: A person must act. The page of each object says why.
          runbook: docs/operate/operations.md#greetingsdashboardobjectsstalled

      - alert: GreetingsDashboardHistoryNotWritten
        expr: greetings_dashboard_history_writable == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write history."
          description: Changes wait in memory. A restart or a full buffer leaves a gap.
          runbook: docs/operate/operations.md#greetingsdashboardhistorynotwritten

      - alert: GreetingsDashboardHistoryGap
        expr: increase(greetings_dashboard_history_lost_total[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has left a gap in history."
          description: Its buffer was full, so it kept only the latest state of each object.
          runbook: docs/operate/operations.md#greetingsdashboardhistorygap
