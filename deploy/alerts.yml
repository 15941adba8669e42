# Alert rules for Prometheus. alerts_test.yml tests them, and docs/monitoring.md describes the metrics.
groups:
  - name: holdfast
    rules:
      - alert: HoldfastRoleDown
        expr: up{job=~"holdfast|broker|ingest|dedupe|heartbeat|dispatch"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.job }} at {{ $labels.instance }} does not answer.
          action: >-
            Read its log and start it. Its twin, if it has one, carries the load alone.

      - alert: HoldfastWorkerDegraded
        expr: max by (role) (holdfast_heartbeat_workers_degraded unless on (job, instance) holdfast_heartbeat_database_up == 0) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            A worker of the role {{ $labels.role }} reports a problem.
          action: >-
            "holdfast status" names the worker and the cause.

      - alert: HoldfastCanaryMissing
        expr: >-
          sum by (broker, route) (increase(holdfast_heartbeat_canaries_total{result="arrived"}[2m])) == 0
          and sum by (broker, route) (increase(holdfast_heartbeat_canaries_total{result!="arrived"}[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            No canary gets through route {{ $labels.route }} of broker {{ $labels.broker }}.
          action: >-
            Messages on that way are not being stored. "holdfast status" and heartbeat's log say where they stop.

      - alert: HoldfastBrokerRefusing
        expr: holdfast_broker_refusing == 1
        labels: {severity: critical}
        annotations:
          summary: >-
            Broker {{ $labels.broker }} refuses publishes.
          action: >-
            It is at limits.disk. Get ingest reading, free the disk or raise the budget. Devices keep their messages meanwhile.

      - alert: HoldfastJournalDamaged
        expr: holdfast_broker_journal_damaged_files > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            The journal of broker {{ $labels.broker }} is damaged, so some of its records cannot be read.
          action: >-
            "holdfast status" names the files. Check the disk, stop the broker, and run "holdfast salvage".

      - alert: HoldfastBrokerDegraded
        expr: holdfast_broker_degraded > 0 unless holdfast_broker_refusing == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Broker {{ $labels.broker }} is degraded.
          action: >-
            "holdfast status" gives the cause, such as an absent peer, an expired CRL or a disk that does not answer.

      - alert: HoldfastBrokerDiskLow
        expr: >-
          holdfast_broker_disk_free_bytes < 1024 ^ 3
          or holdfast_broker_journal_bytes / (holdfast_broker_journal_budget_bytes > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Broker {{ $labels.broker }} is running out of room, and may be ending retention early.
          action: >-
            Enlarge the disk or limits.disk.budget, or shorten retention. "holdfast channels" shows what holds the space.

      - alert: HoldfastBrokerMemoryLow
        expr: holdfast_broker_memory_held_bytes / (holdfast_broker_memory_allowed_bytes > 0) > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The clients of broker {{ $labels.broker }} hold {{ $value | humanizePercentage }} of the memory that they may.
          action: >-
            The largest holder will be refused first. "holdfast status" names it. Remove its sessions, or raise limits.memory.

      - alert: HoldfastTenantRefused
        expr: holdfast_broker_tenant_refusing == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            Broker {{ $labels.broker }} refuses new sessions and subscriptions in tenant {{ $labels.tenant }}, for lack of memory.
          action: >-
            "holdfast status" names the holder and the limit. Remove its sessions, or raise quota.memory or limits.memory.

      - alert: HoldfastTenantCrowding
        expr: holdfast_broker_tenant_crowding == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Tenant {{ $labels.tenant }} takes over half of the time of broker {{ $labels.broker }}, while other tenants are active.
          action: >-
            The others still get their turns. If they wait too long, set this tenant's quota.rate, or give it a broker of its own.

      - alert: HoldfastBrokerSyncSlow
        expr: histogram_quantile(0.99, sum by (broker, le) (rate(holdfast_broker_commit_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Broker {{ $labels.broker }} takes over half a second to sync.
          action: >-
            Every acknowledgement waits for that. Check the disk's latency, and what else writes to it.

      - alert: HoldfastRouteUnread
        expr: holdfast_broker_route_members == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            No ingest reads route {{ $labels.route }} on broker {{ $labels.broker }}.
          action: >-
            Start ingest or read its log. It stays away while the database does. The messages wait on the broker's disk.

      - alert: HoldfastRouteBehind
        expr: holdfast_broker_route_lag_seconds > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Route {{ $labels.route }} on broker {{ $labels.broker }} is {{ $value | humanizeDuration }} behind.
          action: >-
            If that does not shrink, read ingest's log, check the database's load, or start another ingest.

      - alert: HoldfastMessagesDropped
        expr: sum by (broker, reason) (increase(holdfast_broker_drops_total{reason!="no_subscribers"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Broker {{ $labels.broker }} drops messages as {{ $labels.reason }}.
          action: >-
            "holdfast drops" names the clients and topics, and the console says what to check.

      - alert: HoldfastLoginsRefused
        expr: sum by (broker) (rate(holdfast_broker_logins_total{result="refused"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Broker {{ $labels.broker }} refuses more than one login a second.
          action: >-
            Its log has the causes. Look for expired certificates, or keep a stranger out with the listener's deny list.

      - alert: HoldfastIngestUnsubscribed
        expr: holdfast_ingest_subscribed == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            Ingest at {{ $labels.instance }} does not read route {{ $labels.route }} from broker {{ $labels.broker }}.
          action: >-
            Its log has the cause and the cure.

      - alert: HoldfastIngestSessionLost
        expr: increase(holdfast_ingest_sessions_lost_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            The external broker {{ $labels.broker }} has lost ingest's session, and what waited in it.
          action: >-
            Have the devices send that period again, and check the broker's persistence and session expiry.

      - alert: HoldfastInboxBehind
        expr: max(holdfast_heartbeat_inbox_lag_seconds unless on (job, instance) holdfast_heartbeat_database_up == 0) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            The inbox is {{ $value | humanizeDuration }} behind.
          action: >-
            If that does not shrink, read dedupe's log or start another dedupe.

      - alert: HoldfastMessagesFailing
        expr: sum by (route, reason) (increase(holdfast_dedupe_failed_total[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Messages of route {{ $labels.route }} go to failed as {{ $labels.reason }}.
          action: >-
            "holdfast failed" has each with its cure. Then run "holdfast failed retry".

      - alert: HoldfastMessagesGivenUp
        expr: sum(increase(holdfast_heartbeat_given_up_total[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            Valid messages could not be stored, and are in failed as processing_give_up.
          action: >-
            "holdfast failed" has the database's answer. Remove the cause, and run "holdfast failed retry".

      - alert: HoldfastRetentionStalled
        expr: time() - max(holdfast_heartbeat_retention_timestamp_seconds) > 600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            Retention has not finished for over an hour, and the store grows.
          action: >-
            Heartbeat's log says what it waits for, usually a broker that does not answer.

      - alert: HoldfastProcessorDown
        expr: max by (group, state) (holdfast_heartbeat_processor_instances) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            No instance of the processor group {{ $labels.group }} runs.
          action: >-
            Start one. If the group is gone for good, run "holdfast processors remove".

      - alert: HoldfastProcessorLagging
        expr: >-
          max by (group, state) (holdfast_heartbeat_processor_lag_seconds) > 300
          unless max by (group, state) (holdfast_heartbeat_processor_instances) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The processor group {{ $labels.group }} is {{ $value | humanizeDuration }} behind.
          action: >-
            "holdfast processors" has its instances' problems. If there are none, start more instances.

      - alert: HoldfastProcessorSetAside
        expr: max by (group, state) (holdfast_heartbeat_processor_set_aside) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The processor group {{ $labels.group }} has set {{ $value }} messages aside.
          action: >-
            "holdfast processors show" has their errors. Mend the handler and run "holdfast processors retry", or dismiss them.

      - alert: HoldfastProcessorHoldsRetention
        expr: max by (group, state) (holdfast_heartbeat_processor_holds_retention) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            Retention waits for the processor group {{ $labels.group }}, and the store grows.
          action: >-
            Start the group and let it catch up. If it is gone for good, run "holdfast processors remove".

      - alert: HoldfastDispatchDown
        expr: max(holdfast_heartbeat_workers_alive{role="dispatch"} unless on (job, instance) holdfast_heartbeat_database_up == 0) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            No dispatch runs, so no command reaches its device.
          action: >-
            Start "holdfast heartbeat" without --no-dispatch, or "holdfast dispatch". The commands wait in the store meanwhile.

      - alert: HoldfastDevicesSilent
        expr: max by (role) (holdfast_heartbeat_devices_silent) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} devices of the role {{ $labels.role }} have sent nothing for longer than its expect.
          action: >-
            "holdfast devices --overdue" lists them, and says whether each is online and why it last left.

      - alert: HoldfastDatabaseDown
        expr: max(holdfast_heartbeat_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            No heartbeat reaches the database.
          action: >-
            Bring it back before the brokers' disks fill. The messages wait there meanwhile.

      - alert: HoldfastDatabaseMemberDown
        expr: max by (member) (holdfast_heartbeat_database_member_healthy) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            The database member {{ $labels.member }} is not serving.
          action: >-
            Bring it back. Storing stops when the replica set has no majority.

      - alert: HoldfastDatabaseReplicationLag
        expr: max by (member) (holdfast_heartbeat_database_member_lag_seconds) > 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The database member {{ $labels.member }} is {{ $value | humanizeDuration }} behind.
          action: >-
            Check its disk and network. If another member fails, every write waits for this one.

      - alert: HoldfastDatabaseDiskLow
        expr: max(holdfast_heartbeat_database_disk_used_bytes / holdfast_heartbeat_database_disk_size_bytes) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The database's disk is {{ $value | humanizePercentage }} full.
          action: >-
            Enlarge it, or set store.keep.

      - alert: HoldfastCertificateExpiring
        expr: holdfast_broker_certificate_expiry_timestamp_seconds{kind=~"broker|ca"} - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.kind }} certificate {{ $labels.name }} of broker {{ $labels.broker }} ends within 14 days.
          action: >-
            Run "holdfast certs renew", or for the CA "holdfast certs rotate".

      - alert: HoldfastWorkerCertificateExpiring
        expr: >-
          holdfast_ingest_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          or holdfast_heartbeat_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          or holdfast_dispatch_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The certificate of {{ $labels.job }} at {{ $labels.instance }} ends within 14 days.
          action: >-
            Run "holdfast certs renew", and give the worker the new files. It needs no restart.

      - alert: HoldfastClientCertificateExpiring
        expr: holdfast_broker_certificate_expiry_timestamp_seconds{kind="client"} - time() < 7 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            A client of broker {{ $labels.broker }} has a certificate that ends within 7 days.
          action: >-
            "holdfast status" names the first. Renew it, and bring it to the device.

      - alert: HoldfastBackupTooOld
        expr: time() - holdfast_broker_backup_tested_timestamp_seconds > 26 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            No backup of broker {{ $labels.broker }} from the last 26 hours has passed a restore test.
          action: >-
            Run "holdfast backup FOLDER --test", and read the log of its schedule.

      - alert: HoldfastRetentionTooShort
        expr: holdfast_broker_backup_retention_used_ratio > 0.5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: >-
            Channel {{ $labels.channel }} of broker {{ $labels.broker }} has used over half its retention since the last backup.
          action: >-
            Back up now, and then more often, or lengthen the retention. Once it is used up, a lost database loses messages.
