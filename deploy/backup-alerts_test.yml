# promtool test rules deploy/backup-alerts_test.yml
rule_files: [backup-alerts.yml]

tests:
  - name: HoldfastBackupTooOld fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_tested_timestamp_seconds{broker="a"}', values: -93600+0x30}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastBackupTooOld"}', value: 1}]}
  - name: HoldfastBackupTooOld is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_tested_timestamp_seconds{broker="a"}', values: -90000+0x30}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: []}
  - name: HoldfastRetentionTooShort fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_retention_used_ratio{broker="a",channel="telemetry"}', values: 0.6x30}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastRetentionTooShort"}', value: 1}]}
  - name: HoldfastRetentionTooShort is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_retention_used_ratio{broker="a",channel="telemetry"}', values: 0.4x30}
    promql_expr_test:
      - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: []}
