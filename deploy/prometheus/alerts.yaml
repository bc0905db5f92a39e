# Example alerts. Every gateway reports the state of the whole, so they take `max` and not `sum`.
groups:
  - name: tagwarden
    rules:
      - alert: TagwardenGatewayMissing
        expr: absent(tagwarden_service_up)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No gateway answers, so nobody can approve and webhooks are refused."}
      - alert: TagwardenServiceDown
        expr: max by (service) (tagwarden_service_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Tagwarden cannot use {{ $labels.service }}."}
      - alert: TagwardenWorkerMissing
        expr: max by (worker) (tagwarden_worker_copies) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No {{ $labels.worker }} is running."}
      - alert: TagwardenDeadLetters
        expr: max by (worker) (tagwarden_dead_letters) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Work of the {{ $labels.worker }} keeps failing: `tagwarden dead-letters list`."}
      - alert: TagwardenUpdateStuck
        expr: max by (state) (tagwarden_oldest_update_seconds{state=~"planned|applying"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "An update has been {{ $labels.state }} for over 15 minutes."}
      - alert: TagwardenApprovalOverdue
        expr: max(tagwarden_oldest_update_seconds{state="pending"}) > 3 * 86400
        labels: {severity: info}
        annotations: {summary: "An update has waited three days for a person."}
      - alert: TagwardenQueueBehind
        expr: max by (worker) (tagwarden_queue_messages) > 500
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.worker }} is behind; run more copies."}
      - alert: TagwardenJournalReaderBehind
        expr: max by (reader) (tagwarden_journal_lag_entries) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.reader }} has not caught up with the journal for 30 minutes."}
      - alert: TagwardenSourceStale
        expr: >-
          time() - max by (source) (tagwarden_source_checked_timestamp_seconds) > 900
          or max by (source) (tagwarden_source_failing) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.source }} is not being read, so its permission history may be behind."}
      - alert: TagwardenInternalErrors
        expr: sum by (worker) (increase(tagwarden_handler_failures_total{cause="internal"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.worker }} met an unforeseen error; its log has the trace."}
      - alert: TagwardenWebhooksRefused
        expr: sum by (sender, status) (rate(tagwarden_webhooks_total{status=~"401|503"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Webhooks get {{ $labels.status }}, so updates wait for the next poll."}
