# For `promtool test rules`.
rule_files: [../helm/skillet/alerts.yaml]
tests:
  - name: a busy fleet that is well
    interval: 1m
    input_series:
      - {series: 'skillet_tickets_open', values: 0+0x30}
      - {series: 'skillet_ready', values: 1+0x30}
      - {series: 'skillet_queue_depth{pool="a"}', values: 5+0x30}
      - {series: 'skillet_queue_limit{pool="a"}', values: 100+0x30}
      - {series: 'skillet_workers{pool="a"}', values: 2+0x30}
      - {series: 'skillet_queue_depth{pool="idle"}', values: 0+0x30}
      - {series: 'skillet_workers{pool="idle"}', values: 0+0x30}
      - {series: 'skillet_queue_age_seconds{pool="a"}', values: 3+0x30}
      - {series: 'skillet_refusals_total{code="RATE_LIMITED"}', values: 0+9x30}
      - {series: 'skillet_refusals_total{code="OVERLOADED"}', values: 7+0x30}
      - {series: 'skillet_calls_total{skill="s",state="succeeded"}', values: 0+100x30}
      - {series: 'skillet_calls_total{skill="s",state="failed"}', values: 0+5x30}
      - {series: 'skillet_takeovers_total', values: 3+0x30}
      - {series: 'skillet_ticket_age_seconds', values: 0+0x30}
      - {series: 'skillet_tickets_unannounced', values: 0+0x30}
      - {series: 'skillet_dead_letters', values: 0+0x30}
      - {series: 'skillet_canary_rollbacks_total', values: 1+0x30}
      - {series: 'skillet_routes_total{by="meaning"}', values: 0+9x30}
      - {series: 'skillet_routes_total{by="keyword"}', values: 4+0x30}
      - {series: 'skillet_reload_failing{settings="callers"}', values: 0+0x30}
      - {series: 'skillet_faults_active', values: 0+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: a fleet with every trouble
    interval: 1m
    input_series:
      - {series: 'skillet_tickets_open', values: 1+0x30}
      - {series: 'skillet_ready', values: 0+0x30}
      - {series: 'skillet_queue_depth{pool="a"}', values: 90+0x30}
      - {series: 'skillet_queue_limit{pool="a"}', values: 100+0x30}
      - {series: 'skillet_workers{pool="a"}', values: 0+0x30}
      - {series: 'skillet_queue_age_seconds{pool="a"}', values: 0+60x30}
      - {series: 'skillet_refusals_total{code="OVERLOADED"}', values: 0+9x30}
      - {series: 'skillet_calls_total{skill="s",state="succeeded"}', values: 0+10x30}
      - {series: 'skillet_calls_total{skill="s",state="failed"}', values: 0+5x30}
      - {series: 'skillet_takeovers_total', values: 0+1x30}
      - {series: 'skillet_ticket_age_seconds', values: 3000+60x30}
      - {series: 'skillet_tickets_unannounced', values: 1+0x30}
      - {series: 'skillet_dead_letters', values: 1+0x30}
      - {series: 'skillet_canary_rollbacks_total', values: 0+0x24 1+0x5}
      - {series: 'skillet_routes_total{by="keyword"}', values: 0+9x30}
      - {series: 'skillet_reload_failing{settings="callers"}', values: 1+0x30}
      - {series: 'skillet_faults_active', values: 1+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SkilletNotReady"}', value: 1}
          - {labels: '{alertname="SkilletPoolHasNoWorkers"}', value: 1}
          - {labels: '{alertname="SkilletQueueOld"}', value: 1}
          - {labels: '{alertname="SkilletQueueNearlyFull"}', value: 1}
          - {labels: '{alertname="SkilletOverloaded"}', value: 1}
          - {labels: '{alertname="SkilletSkillFailing"}', value: 1}
          - {labels: '{alertname="SkilletWorkersLost"}', value: 1}
          - {labels: '{alertname="SkilletTicketWaiting"}', value: 1}
          - {labels: '{alertname="SkilletWebhookFailing"}', value: 1}
          - {labels: '{alertname="SkilletDeadLetters"}', value: 1}
          - {labels: '{alertname="SkilletCanaryRolledBack"}', value: 1}
          - {labels: '{alertname="SkilletRoutingByKeyword"}', value: 1}
          - {labels: '{alertname="SkilletReloadFailing"}', value: 1}
          - {labels: '{alertname="SkilletFaultsActive"}', value: 1}
  - name: no fleet
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SkilletNoRouter"}', value: 1}
