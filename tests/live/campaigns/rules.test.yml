# For `promtool test rules`, which plays hours in a moment.
rule_files: [../../../reports/monitoring/setup/rules.yml]
evaluation_interval: 1m
tests:
  - name: Loss is high only if its whole interval is, or if it has none
    interval: 1m
    input_series:
      - {series: 'lossprint_loss_ratio{source="sure"}', values: 0.02x2}
      - {series: 'lossprint_loss_lower_ratio{source="sure"}', values: 0.015x2}
      - {series: 'lossprint_loss_ratio{source="unsure"}', values: 0.02x2}
      - {series: 'lossprint_loss_lower_ratio{source="unsure"}', values: 0.005x2}
      - {series: 'lossprint_loss_ratio{source="bare"}', values: 0.02x2}
    promql_expr_test:
      - expr: count by (source) (ALERTS{alertname="LossprintLossHigh"})
        eval_time: 1m
        exp_samples: [{labels: '{source="sure"}', value: 1}, {labels: '{source="bare"}', value: 1}]

  - name: A change alerts for an hour from when it is found, and not again if it comes and goes
    interval: 1m
    input_series:
      - {series: lossprint_last_change_timestamp_seconds, values: 0x9 60x99 0x9 60x9}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 5m, exp_samples: []}
      - {expr: count(ALERTS), eval_time: 65m, exp_samples: [{value: 1}]}
      - {expr: count(ALERTS), eval_time: 75m, exp_samples: []}
      - {expr: count(ALERTS), eval_time: 125m, exp_samples: []}

  - name: Figures go stale, and then the metrics stop
    interval: 1m
    input_series:
      - {series: lossprint_stale_timestamp_seconds, values: 300x10}
      - {series: 'lossprint_failures{campaign="c"}', values: 0x10}
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 4m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="LossprintMeasurementsStale"}', value: 1}]
      - expr: count by (alertname, campaign) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{alertname="LossprintMetricsMissing", campaign="c"}', value: 1}]
