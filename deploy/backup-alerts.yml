# Alert rules for Prometheus. backup-alerts_test.yml tests them, and docs/recovery.md describes the metrics.
groups:
  - name: holdfast-backup
    rules:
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
