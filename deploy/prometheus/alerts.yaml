# Scrape each member, with one job for each pipeline, and a job name that starts with "tideline".
groups:
  - name: tideline
    rules:
      - alert: TidelineMemberDown
        expr: up{job=~"tideline.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: TidelineDown
        expr: max by (job) (up{job=~"tideline.*"}) == 0 or absent(up{job=~"tideline.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No member answers, so no feed moves."

      - alert: TidelineRestarting
        expr: changes(process_start_time_seconds{job=~"tideline.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting. Read its log, and check its memory limit."

      - alert: TidelineNotReady
        expr: tideline_ready == 0 unless on (job, instance) tideline_restore_remaining_records > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is neither ready nor restoring. Its /readyz says why."

      - alert: TidelineTableStopped
        expr: max by (job, table) (tideline_table_stopped) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} has stopped. `tideline status` gives the cause and the way out."

      - alert: TidelineTableUnowned
        expr: sum by (job, table) (tideline_shards_owned) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No member has a shard of {{ $labels.table }}. Check the brokers and the source."

      # An idle table commits nothing either, so this needs records that wait.
      - alert: TidelineNotCommitting
        expr: >-
          tideline_lag_records > 0
          and changes(tideline_commit_duration_seconds_count[5m]) == 0
          unless (tideline_table_stopped > 0 or tideline_restore_remaining_records > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} has input, and commits nothing. Check the brokers and the schema registry."

      - alert: TidelineLagging
        expr: max by (job, table) (tideline_lag_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} is over 5 minutes behind. Add threads, memory or members."

      - alert: TidelineRestoreStalled
        expr: tideline_restore_remaining_records > 0 and changes(tideline_restore_remaining_records[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The restore of {{ $labels.table }} stands still. Look for an open transaction on its changelog."

      - alert: TidelineBadRecords
        expr: sum by (job, table) (increase(tideline_bad_records_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has met bad records. See `tideline dead-letters list`."

      - alert: TidelineSlowCommits
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(tideline_commit_duration_seconds_bucket[5m]))) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} take over 2 s, and a transaction expires after 10. Check the brokers."
