# Alert rules for Prometheus. docs/guides/operations.md says what to do about each alert.
groups:
  - name: skillet
    rules:
      - alert: SkilletNoRouter
        expr: absent(skillet_tickets_open)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No router reports, so no call is accepted."}
      - alert: SkilletNotReady
        expr: skillet_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot do its work."}
      - alert: SkilletPoolHasNoWorkers
        expr: max by (namespace, pool) (skillet_queue_depth) > 0 and max by (namespace, pool) (skillet_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The pool {{ $labels.pool }} has jobs and no worker."}
      - alert: SkilletQueueOld
        expr: max by (namespace, pool) (skillet_queue_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The oldest job of the pool {{ $labels.pool }} is over ten minutes old."}
      - alert: SkilletQueueNearlyFull
        expr: max by (namespace, pool) (skillet_queue_depth / skillet_queue_limit) > 0.8
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The queue of the pool {{ $labels.pool }} is over 80% full."}
      - alert: SkilletOverloaded
        expr: sum by (namespace) (rate(skillet_refusals_total{code="OVERLOADED"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Calls are refused with OVERLOADED."}
      - alert: SkilletSkillFailing
        expr: |
          sum by (namespace, skill) (increase(skillet_calls_total{state=~"failed|degraded|awaiting_human"}[10m])) >= 5
          and
          sum by (namespace, skill) (rate(skillet_calls_total{state=~"failed|degraded|awaiting_human"}[10m]))
            > 0.2 * sum by (namespace, skill) (rate(skillet_calls_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.skill }} fails or degrades in over a fifth of its calls."}
      - alert: SkilletWorkersLost
        expr: sum by (namespace) (increase(skillet_takeovers_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Calls were taken over from a worker that died or froze."}
      - alert: SkilletTicketWaiting
        expr: max by (namespace) (skillet_ticket_age_seconds) > 3600
        labels: {severity: warning}
        annotations: {summary: "A ticket has waited for over an hour."}
      - alert: SkilletWebhookFailing
        expr: max by (namespace) (skillet_tickets_unannounced) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Tickets are open, and nobody has been told."}
      - alert: SkilletDeadLetters
        expr: max by (namespace) (skillet_dead_letters) > 0
        labels: {severity: warning}
        annotations: {summary: "Jobs were set aside as corrupt, or for killing workers."}
      - alert: SkilletCanaryRolledBack
        expr: sum by (namespace) (increase(skillet_canary_rollbacks_total[15m])) > 0
        labels: {severity: info}
        annotations: {summary: "A canary failed, and was rolled back."}
      - alert: SkilletRoutingByKeyword
        expr: sum by (namespace) (rate(skillet_routes_total{by="keyword"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Requests are routed without the model or Qdrant."}
      - alert: SkilletReloadFailing
        expr: skillet_reload_failing == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot use its changed {{ $labels.settings }}, and keeps the old."}
      - alert: SkilletFaultsActive
        expr: max by (namespace) (skillet_faults_active) > 0
        for: 15m
        labels: {severity: info}
        annotations: {summary: "Injected faults have been active for a quarter of an hour."}
