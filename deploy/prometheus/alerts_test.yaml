# promtool test rules deploy/prometheus/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: one member of two is down
    interval: 1m
    input_series:
      - series: 'up{job="tideline", instance="a"}'
        values: 1x4 0x20
      - series: 'up{job="tideline", instance="b"}'
        values: 1x25
    alert_rule_test:
      - alertname: TidelineMemberDown
        eval_time: 6m
        exp_alerts: []
      - alertname: TidelineMemberDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: tideline, instance: a}
            exp_annotations:
              summary: "a does not answer. Read its log."
      - alertname: TidelineDown
        eval_time: 20m
        exp_alerts: []

  - name: all are down
    interval: 1m
    input_series:
      - series: 'up{job="tideline", instance="a"}'
        values: 0x9
      - series: 'up{job="tideline", instance="b"}'
        values: 0x9
    alert_rule_test:
      - alertname: TidelineDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tideline}
            exp_annotations:
              summary: "No member answers, so no feed moves."

  - name: none is found
    interval: 1m
    input_series:
      - series: 'up{job="tideline", instance="a"}'
        values: 1x4 stale
    alert_rule_test:
      - alertname: TidelineDown
        eval_time: 4m
        exp_alerts: []
      - alertname: TidelineDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No member answers, so no feed moves."

  - name: a loop of restarts, beside a single one
    interval: 1m
    input_series:
      - series: 'process_start_time_seconds{job="tideline", instance="a"}'
        values: 1x4 2x4 3x4 4x4
      - series: 'process_start_time_seconds{job="tideline", instance="b"}'
        values: 1x4 2x14
    alert_rule_test:
      - alertname: TidelineRestarting
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: tideline, instance: a}
            exp_annotations:
              summary: "a keeps restarting. Read its log, and check its memory limit."

  - name: a member that is not ready, beside one that restores
    interval: 1m
    input_series:
      - series: 'tideline_ready{job="tideline", instance="a"}'
        values: 0x9
      - series: 'tideline_ready{job="tideline", instance="b"}'
        values: 0x9
      - series: 'tideline_restore_remaining_records{job="tideline", instance="b", table="orders"}'
        values: 900-10x9
    alert_rule_test:
      - alertname: TidelineNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: tideline, instance: a}
            exp_annotations:
              summary: "a is neither ready nor restoring. Its /readyz says why."

  - name: a stopped table is told once
    interval: 1m
    input_series:
      - series: 'tideline_table_stopped{job="tideline", instance="a", table="orders"}'
        values: 1x9
      - series: 'tideline_table_stopped{job="tideline", instance="b", table="orders"}'
        values: 1x9
      - series: 'tideline_table_stopped{job="tideline", instance="a", table="items"}'
        values: 0x9
    alert_rule_test:
      - alertname: TidelineTableStopped
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tideline, table: orders}
            exp_annotations:
              summary: "orders has stopped. `tideline status` gives the cause and the way out."

  - name: a table without an owner, beside one that another member has
    interval: 1m
    input_series:
      - series: 'tideline_shards_owned{job="tideline", instance="a", table="orders"}'
        values: 0x9
      - series: 'tideline_shards_owned{job="tideline", instance="a", table="items"}'
        values: 0x9
      - series: 'tideline_shards_owned{job="tideline", instance="b", table="items"}'
        values: 1x9
    alert_rule_test:
      - alertname: TidelineTableUnowned
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: tideline, table: orders}
            exp_annotations:
              summary: "No member has a shard of orders. Check the brokers and the source."

  - name: no commits, beside an idle, a busy, a stopped and a restoring table
    interval: 1m
    input_series:
      - series: 'tideline_lag_records{job="tideline", instance="a", table="orders"}'
        values: 9x20
      - series: 'tideline_commit_duration_seconds_count{job="tideline", instance="a", table="orders"}'
        values: 1x20
      - series: 'tideline_lag_records{job="tideline", instance="a", table="idle"}'
        values: 0x20
      - series: 'tideline_commit_duration_seconds_count{job="tideline", instance="a", table="idle"}'
        values: 1x20
      - series: 'tideline_lag_records{job="tideline", instance="a", table="busy"}'
        values: 9x20
      - series: 'tideline_commit_duration_seconds_count{job="tideline", instance="a", table="busy"}'
        values: 1+60x20
      - series: 'tideline_lag_records{job="tideline", instance="a", table="stopped"}'
        values: 9x20
      - series: 'tideline_commit_duration_seconds_count{job="tideline", instance="a", table="stopped"}'
        values: 1x20
      - series: 'tideline_table_stopped{job="tideline", instance="a", table="stopped"}'
        values: 1x20
      - series: 'tideline_lag_records{job="tideline", instance="a", table="restoring"}'
        values: 9x20
      - series: 'tideline_commit_duration_seconds_count{job="tideline", instance="a", table="restoring"}'
        values: 1x20
      - series: 'tideline_restore_remaining_records{job="tideline", instance="a", table="restoring"}'
        values: 900-10x20
    alert_rule_test:
      - alertname: TidelineNotCommitting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: tideline, instance: a, table: orders}
            exp_annotations:
              summary: "orders has input, and commits nothing. Check the brokers and the schema registry."

  - name: a lasting lag, beside a short one
    interval: 1m
    input_series:
      - series: 'tideline_lag_seconds{job="tideline", instance="a", table="orders"}'
        values: 400x20
      - series: 'tideline_lag_seconds{job="tideline", instance="a", table="items"}'
        values: 0x9 400x10
    alert_rule_test:
      - alertname: TidelineLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tideline, table: orders}
            exp_annotations:
              summary: "orders is over 5 minutes behind. Add threads, memory or members."

  - name: a restore that stands still, beside one that moves and one that is over
    interval: 1m
    input_series:
      - series: 'tideline_restore_remaining_records{job="tideline", instance="a", table="orders"}'
        values: 500x20
      - series: 'tideline_restore_remaining_records{job="tideline", instance="a", table="items"}'
        values: 900-10x20
      - series: 'tideline_restore_remaining_records{job="tideline", instance="a", table="done"}'
        values: 0x20
    alert_rule_test:
      - alertname: TidelineRestoreStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tideline, instance: a, table: orders}
            exp_annotations:
              summary: "The restore of orders stands still. Look for an open transaction on its changelog."

  - name: a bad record, beside old ones and a restart
    interval: 1m
    input_series:
      - series: 'tideline_bad_records_total{job="tideline", instance="a", table="orders"}'
        values: 0x4 1x30
      - series: 'tideline_bad_records_total{job="tideline", instance="a", table="items"}'
        values: 7x4 0x30
    alert_rule_test:
      - alertname: TidelineBadRecords
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: tideline, table: orders}
            exp_annotations:
              summary: "orders has met bad records. See `tideline dead-letters list`."
      - alertname: TidelineBadRecords
        eval_time: 25m
        exp_alerts: []

  - name: slow commits, beside quick ones
    interval: 1m
    input_series:
      - series: 'tideline_commit_duration_seconds_bucket{job="tideline", instance="a", le="1"}'
        values: 0x20
      - series: 'tideline_commit_duration_seconds_bucket{job="tideline", instance="a", le="5"}'
        values: 0+9x20
      - series: 'tideline_commit_duration_seconds_bucket{job="tideline", instance="a", le="+Inf"}'
        values: 0+9x20
      - series: 'tideline_commit_duration_seconds_bucket{job="tideline", instance="b", le="1"}'
        values: 0+9x20
      - series: 'tideline_commit_duration_seconds_bucket{job="tideline", instance="b", le="5"}'
        values: 0+9x20
      - series: 'tideline_commit_duration_seconds_bucket{job="tideline", instance="b", le="+Inf"}'
        values: 0+9x20
    alert_rule_test:
      - alertname: TidelineSlowCommits
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tideline, instance: a}
            exp_annotations:
              summary: "Commits on a take over 2 s, and a transaction expires after 10. Check the brokers."
