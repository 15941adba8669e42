# promtool test rules deploy/alerts_test.yml
# Each rule has a case in which it alone fires, and a near miss in which none does.
rule_files: [alerts.yml]

tests:
  - name: HoldfastRoleDown fires
    interval: 1m
    input_series:
      - {series: 'up{job="ingest"}', values: 0x30}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastRoleDown"}', value: 1}]}
  - name: HoldfastRoleDown is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="ingest"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastWorkerDegraded fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_workers_degraded{role="dedupe"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastWorkerDegraded"}', value: 1}]}
  - name: HoldfastWorkerDegraded is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_workers_degraded{role="dedupe"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastCanaryMissing fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_canaries_total{broker="a",route="t",result="arrived"}', values: 7x30}
      - {series: 'holdfast_heartbeat_canaries_total{broker="a",route="t",result="lost"}', values: 0+2x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastCanaryMissing"}', value: 1}]}
  - name: HoldfastCanaryMissing is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_canaries_total{broker="a",route="t",result="arrived"}', values: 0+1x30}
      - {series: 'holdfast_heartbeat_canaries_total{broker="a",route="t",result="lost"}', values: 0+2x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastBrokerRefusing fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_refusing', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastBrokerRefusing"}', value: 1}]}
  - name: HoldfastBrokerRefusing is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_refusing', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastBrokerDegraded fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_degraded', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastBrokerDegraded"}', value: 1}]}
  - name: HoldfastBrokerDegraded is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_degraded', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastJournalDamaged fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_journal_damaged_files', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastJournalDamaged"}', value: 1}]}
  - name: HoldfastJournalDamaged is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_journal_damaged_files', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastBrokerDiskLow fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_journal_bytes', values: 95x30}
      - {series: 'holdfast_broker_journal_budget_bytes', values: 100x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastBrokerDiskLow"}', value: 1}]}
  - name: HoldfastBrokerDiskLow is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_journal_bytes', values: 95x30}
      - {series: 'holdfast_broker_journal_budget_bytes', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastBrokerMemoryLow fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_memory_held_bytes', values: 75x30}
      - {series: 'holdfast_broker_memory_allowed_bytes', values: 100x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastBrokerMemoryLow"}', value: 1}]}
  - name: HoldfastBrokerMemoryLow is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_memory_held_bytes{broker="a"}', values: 65x30}
      - {series: 'holdfast_broker_memory_allowed_bytes{broker="a"}', values: 100x30}
      - {series: 'holdfast_broker_memory_held_bytes{broker="b"}', values: 75x30}
      - {series: 'holdfast_broker_memory_allowed_bytes{broker="b"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastTenantRefused fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_tenant_refusing{tenant="7"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastTenantRefused"}', value: 1}]}
  - name: HoldfastTenantRefused is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_tenant_refusing{tenant="7"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastTenantCrowding fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_tenant_crowding{tenant="7"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastTenantCrowding"}', value: 1}]}
  - name: HoldfastTenantCrowding is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_tenant_crowding{tenant="7"}', values: 0x14 1x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastBrokerSyncSlow fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_commit_seconds_bucket{le="0.256"}', values: 0+9x30}
      - {series: 'holdfast_broker_commit_seconds_bucket{le="1.024"}', values: 0+10x30}
      - {series: 'holdfast_broker_commit_seconds_bucket{le="+Inf"}', values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastBrokerSyncSlow"}', value: 1}]}
  - name: HoldfastBrokerSyncSlow is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_commit_seconds_bucket{le="0.256"}', values: 0+10x30}
      - {series: 'holdfast_broker_commit_seconds_bucket{le="1.024"}', values: 0+10x30}
      - {series: 'holdfast_broker_commit_seconds_bucket{le="+Inf"}', values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastRouteUnread fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_route_members', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastRouteUnread"}', value: 1}]}
  - name: HoldfastRouteUnread is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_route_members', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastRouteBehind fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_route_lag_seconds', values: 61x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastRouteBehind"}', value: 1}]}
  - name: HoldfastRouteBehind is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_route_lag_seconds', values: 59x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastMessagesDropped fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_drops_total{reason="expired"}', values: 0+10x30}
      - {series: 'holdfast_broker_drops_total{reason="no_subscribers"}', values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastMessagesDropped"}', value: 1}]}
  - name: HoldfastMessagesDropped is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_drops_total{reason="expired"}', values: 7x30}
      - {series: 'holdfast_broker_drops_total{reason="no_subscribers"}', values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastLoginsRefused fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_logins_total{result="refused"}', values: 0+90x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastLoginsRefused"}', value: 1}]}
  - name: HoldfastLoginsRefused is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_logins_total{result="refused"}', values: 0+30x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastIngestUnsubscribed fires
    interval: 1m
    input_series:
      - {series: 'holdfast_ingest_subscribed', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastIngestUnsubscribed"}', value: 1}]}
  - name: HoldfastIngestUnsubscribed is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_ingest_subscribed', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastIngestSessionLost fires
    interval: 1m
    input_series:
      - {series: 'holdfast_ingest_sessions_lost_total', values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastIngestSessionLost"}', value: 1}]}
  - name: HoldfastIngestSessionLost is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_ingest_sessions_lost_total', values: 7x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastInboxBehind fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_inbox_lag_seconds', values: 61x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastInboxBehind"}', value: 1}]}
  - name: HoldfastInboxBehind is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_inbox_lag_seconds{instance="1"}', values: 59x30}
      - {series: 'holdfast_heartbeat_database_up{instance="1"}', values: 1x30}
      - {series: 'holdfast_heartbeat_inbox_lag_seconds{instance="2"}', values: 70x30}
      - {series: 'holdfast_heartbeat_database_up{instance="2"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastMessagesFailing fires
    interval: 1m
    input_series:
      - {series: 'holdfast_dedupe_failed_total{reason="bad_id"}', values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastMessagesFailing"}', value: 1}]}
  - name: HoldfastMessagesFailing is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_dedupe_failed_total{reason="bad_id"}', values: 7x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastMessagesGivenUp fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_given_up_total', values: 0+10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastMessagesGivenUp"}', value: 1}]}
  - name: HoldfastMessagesGivenUp is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_given_up_total', values: 7x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastRetentionStalled fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_retention_timestamp_seconds', values: 0x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 80m, exp_samples: [{labels: '{alertname="HoldfastRetentionStalled"}', value: 1}]}
  - name: HoldfastRetentionStalled is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_retention_timestamp_seconds', values: 0+60x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 80m, exp_samples: []}

  - name: HoldfastDatabaseDown fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_up{instance="1"}', values: 0x30}
      - {series: 'holdfast_heartbeat_database_up{instance="2"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastDatabaseDown"}', value: 1}]}
  - name: HoldfastDatabaseDown is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_up{instance="1"}', values: 0x30}
      - {series: 'holdfast_heartbeat_database_up{instance="2"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastDatabaseMemberDown fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_member_healthy{member="m"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastDatabaseMemberDown"}', value: 1}]}
  - name: HoldfastDatabaseMemberDown is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_member_healthy{member="m"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastDatabaseReplicationLag fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_member_lag_seconds{member="m"}', values: 31x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastDatabaseReplicationLag"}', value: 1}]}
  - name: HoldfastDatabaseReplicationLag is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_member_lag_seconds{member="m"}', values: 10x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastDatabaseDiskLow fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_disk_used_bytes', values: 86x30}
      - {series: 'holdfast_heartbeat_database_disk_size_bytes', values: 100x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastDatabaseDiskLow"}', value: 1}]}
  - name: HoldfastDatabaseDiskLow is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_database_disk_used_bytes', values: 84x30}
      - {series: 'holdfast_heartbeat_database_disk_size_bytes', values: 100x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastCertificateExpiring fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_certificate_expiry_timestamp_seconds{kind="ca"}', values: 1123200x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastCertificateExpiring"}', value: 1}]}
  - name: HoldfastCertificateExpiring is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_certificate_expiry_timestamp_seconds{kind="ca"}', values: 1296000x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastWorkerCertificateExpiring fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_certificate_expiry_timestamp_seconds', values: 1123200x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastWorkerCertificateExpiring"}', value: 1}]}
  - name: HoldfastWorkerCertificateExpiring is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_certificate_expiry_timestamp_seconds', values: 1296000x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastClientCertificateExpiring fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_certificate_expiry_timestamp_seconds{kind="client"}', values: 518400x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastClientCertificateExpiring"}', value: 1}]}
  - name: HoldfastClientCertificateExpiring is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_certificate_expiry_timestamp_seconds{kind="client"}', values: 691200x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastBackupTooOld fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_tested_timestamp_seconds{broker="a"}', values: -93600+0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastBackupTooOld"}', value: 1}]}
  - name: HoldfastBackupTooOld is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_tested_timestamp_seconds{broker="a"}', values: -90000+0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
  - name: HoldfastRetentionTooShort fires
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_retention_used_ratio{broker="a",channel="telemetry"}', values: 0.6x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastRetentionTooShort"}', value: 1}]}
  - name: HoldfastRetentionTooShort is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_broker_backup_retention_used_ratio{broker="a",channel="telemetry"}', values: 0.4x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastProcessorDown fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_instances{group="billing",state="billing"}', values: 0x30}
      - {series: 'holdfast_heartbeat_processor_lag_seconds{group="billing",state="billing"}', values: 900x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m, exp_samples: [{labels: '{alertname="HoldfastProcessorDown"}', value: 1}]}
  - name: HoldfastProcessorDown is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_instances{group="billing",state="billing"}', values: 1x16 0 0 0 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m, exp_samples: []}

  - name: HoldfastProcessorLagging fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_instances{group="billing",state="billing"}', values: 2x30}
      - {series: 'holdfast_heartbeat_processor_lag_seconds{group="billing",state="billing"}', values: 301x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastProcessorLagging"}', value: 1}]}
  - name: HoldfastProcessorLagging is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_instances{group="billing",state="billing"}', values: 2x30}
      - {series: 'holdfast_heartbeat_processor_lag_seconds{group="billing",state="billing"}', values: 299x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastProcessorSetAside fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_set_aside{group="billing",state="billing"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastProcessorSetAside"}', value: 1}]}
  - name: HoldfastProcessorSetAside is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_set_aside{group="billing",state="billing"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastProcessorHoldsRetention fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_holds_retention{group="billing",state="billing"}', values: 1x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 80m, exp_samples: [{labels: '{alertname="HoldfastProcessorHoldsRetention"}', value: 1}]}
  - name: HoldfastProcessorHoldsRetention is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_processor_holds_retention{group="billing",state="billing"}', values: 0x30 1x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 80m, exp_samples: []}

  - name: HoldfastDispatchDown fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_workers_alive{role="dispatch"}', values: 0x30}
      - {series: 'holdfast_heartbeat_workers_alive{role="heartbeat"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastDispatchDown"}', value: 1}]}
  - name: HoldfastDispatchDown is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_workers_alive{role="dispatch"}', values: 1x18 0 0 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
  - name: HoldfastDispatchDown is quiet while commands are off
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_workers_alive{role="heartbeat"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: HoldfastDevicesSilent fires
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_devices_silent{role="meter",instance="1"}', values: 3x30}
      - {series: 'holdfast_heartbeat_devices_silent{role="meter",instance="2"}', values: 3x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="HoldfastDevicesSilent"}', value: 1}]}
  - name: HoldfastDevicesSilent is quiet
    interval: 1m
    input_series:
      - {series: 'holdfast_heartbeat_devices_silent{role="meter"}', values: 0x17 3x2 0x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: a restart and another team's target raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="broker"}', values: 1 1 0 1 1}
      - {series: 'up{job="printer"}', values: 0x4}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 3m, exp_samples: []}
