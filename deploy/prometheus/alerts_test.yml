# promtool test rules alerts_test.yml
# Samples are a minute apart. Each case has a time at which the alert is quiet and one at which it
# fires, for the instance "bad" and not for its look-alikes.
rule_files:
  - alerts.yml
tests:
  - name: TickgateDown
    interval: 1m
    input_series:
      - {series: 'up{instance="bad",job="tickgate"}', values: 0x30}
      - {series: 'up{instance="good",job="tickgate"}', values: 1x30}
      - {series: 'up{instance="other",job="other"}', values: 0x30}
    alert_rule_test:
      - {alertname: TickgateDown, eval_time: 1m}
      - alertname: TickgateDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, job: tickgate}
            exp_annotations: {summary: A gateway cannot be scraped}

  - name: TickgateDown, with no target at all
    interval: 1m
    input_series:
      - {series: 'up{instance="other",job="other"}', values: 1x30}
    alert_rule_test:
      - {alertname: TickgateDown, eval_time: 1m}
      - alertname: TickgateDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: tickgate}
            exp_annotations: {summary: A gateway cannot be scraped}

  - name: TickgateKafkaDown
    interval: 1m
    input_series:
      - {series: 'tickgate_kafka_up{instance="bad"}', values: 0x30}
      - {series: 'tickgate_kafka_up{instance="blip"}', values: 0 1 0 1}
    alert_rule_test:
      - {alertname: TickgateKafkaDown, eval_time: 1m}
      - alertname: TickgateKafkaDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: A gateway has lost Kafka}

  - name: TickgateNotReady
    interval: 1m
    input_series:
      - {series: 'tickgate_ready{instance="bad"}', values: 0x30}
      - {series: 'tickgate_kafka_up{instance="bad"}', values: 1x30}
      - {series: 'tickgate_ready{instance="no-kafka"}', values: 0x30}
      - {series: 'tickgate_kafka_up{instance="no-kafka"}', values: 0x30}
    alert_rule_test:
      - {alertname: TickgateNotReady, eval_time: 9m}
      - alertname: TickgateNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: A gateway does not become ready}

  - name: TickgateLagHigh
    interval: 1m
    input_series:
      - {series: 'tickgate_consumer_lag_seconds{instance="bad",topic="t",partition="0"}', values: 0x30}
      - {series: 'tickgate_consumer_lag_seconds{instance="bad",topic="t",partition="1"}', values: 0+30x30}
      - {series: 'tickgate_partitions_restoring{instance="bad",topic="t"}', values: 0x30}
      - {series: 'tickgate_consumer_lag_seconds{instance="burst",topic="t",partition="0"}', values: 0 60 0 60}
      - {series: 'tickgate_consumer_lag_seconds{instance="restoring",topic="t",partition="0"}', values: 900x30}
      - {series: 'tickgate_partitions_restoring{instance="restoring",topic="t"}', values: 1x30}
    alert_rule_test:
      - {alertname: TickgateLagHigh, eval_time: 2m}
      - alertname: TickgateLagHigh
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, topic: t}
            exp_annotations: {summary: t is 1m 30s behind}

  - name: TickgateTopicNotServed
    interval: 1m
    input_series:
      - {series: 'tickgate_topic_problem{instance="bad",topic="t",reason="denied"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="bad",topic="t",reason="max_partitions"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="other",topic="t",reason="deleted"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="blip",topic="t",reason="denied"}', values: 1 stale}
    alert_rule_test:
      - {alertname: TickgateTopicNotServed, eval_time: 1m}
      - alertname: TickgateTopicNotServed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, topic: t, reason: denied}
            exp_annotations: {summary: "t is not served: denied"}
          - exp_labels: {severity: critical, instance: bad, topic: t, reason: max_partitions}
            exp_annotations: {summary: "t is not served: max_partitions"}

  - name: TickgateTopicHeldBack
    interval: 1m
    input_series:
      - {series: 'tickgate_topic_problem{instance="bad",topic="t",reason="open_transaction"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="bad",topic="t",reason="stalled"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="other",topic="t",reason="denied"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="blip",topic="t",reason="open_transaction"}', values: 1 stale}
    alert_rule_test:
      - {alertname: TickgateTopicHeldBack, eval_time: 0m}
      - alertname: TickgateTopicHeldBack
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, topic: t, reason: open_transaction}
            exp_annotations: {summary: "t is held back: open_transaction"}
          - exp_labels: {severity: critical, instance: bad, topic: t, reason: stalled}
            exp_annotations: {summary: "t is held back: stalled"}

  - name: TickgateTopicDeleted
    interval: 1m
    input_series:
      - {series: 'tickgate_topic_problem{instance="bad",topic="t",reason="deleted"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="other",topic="t",reason="denied"}', values: 1x30}
      - {series: 'tickgate_topic_problem{instance="blip",topic="t",reason="deleted"}', values: 1 stale}
    alert_rule_test:
      - {alertname: TickgateTopicDeleted, eval_time: 1m}
      - alertname: TickgateTopicDeleted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, topic: t, reason: deleted}
            exp_annotations: {summary: "t was deleted, or access to it was lost"}

  - name: TickgateLagStale
    interval: 1m
    input_series:
      - {series: 'tickgate_consumer_lag_age_seconds{instance="bad"}', values: 0+60x30}
      - {series: 'tickgate_kafka_up{instance="bad"}', values: 1x30}
      - {series: 'tickgate_consumer_lag_age_seconds{instance="no-kafka"}', values: 0+60x30}
      - {series: 'tickgate_kafka_up{instance="no-kafka"}', values: 0x30}
    alert_rule_test:
      - {alertname: TickgateLagStale, eval_time: 6m}
      - alertname: TickgateLagStale
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Lag is not being measured}

  - name: TickgateGaps
    interval: 1m
    input_series:
      - {series: 'tickgate_gaps_total{instance="bad"}', values: 0 0 1x30}
      - {series: 'tickgate_gaps_total{instance="long-ago"}', values: 7x30}
    alert_rule_test:
      - {alertname: TickgateGaps, eval_time: 20m}
      - alertname: TickgateGaps
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Clients asked for records that Kafka no longer has}

  - name: TickgateShardSaturated
    interval: 1m
    input_series:
      - {series: 'tickgate_shard_busy_seconds_total{instance="bad",shard="0"}', values: 0+57x30}
      - {series: 'tickgate_shard_busy_seconds_total{instance="bad",shard="1"}', values: 0+30x30}
    alert_rule_test:
      - {alertname: TickgateShardSaturated, eval_time: 10m}
      - alertname: TickgateShardSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, shard: 0}
            exp_annotations: {summary: Shard 0 is over 80% busy}

  - name: TickgateBuffersNearLimit
    interval: 1m
    input_series:
      - {series: 'tickgate_buffered_bytes{instance="bad"}', values: 90x30}
      - {series: 'tickgate_buffered_limit_bytes{instance="bad"}', values: 100x30}
      - {series: 'tickgate_buffered_bytes{instance="good"}', values: 90x30}
      - {series: 'tickgate_buffered_limit_bytes{instance="good"}', values: 200x30}
    alert_rule_test:
      - {alertname: TickgateBuffersNearLimit, eval_time: 9m}
      - alertname: TickgateBuffersNearLimit
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Slow clients fill the buffers}

  - name: TickgateReplaysWaiting
    interval: 1m
    input_series:
      - {series: 'tickgate_replays_waiting{instance="bad"}', values: 3x30}
      - {series: 'tickgate_replays_waiting{instance="good"}', values: 3x5 0x30}
    alert_rule_test:
      - {alertname: TickgateReplaysWaiting, eval_time: 14m}
      - alertname: TickgateReplaysWaiting
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Streams wait for a reader to catch up}

  - name: TickgateLimitReached
    interval: 1m
    input_series:
      - {series: 'tickgate_requests_refused_total{instance="bad",code="resource_exhausted"}', values: 0+5x30}
      - {series: 'tickgate_requests_refused_total{instance="once",code="resource_exhausted"}', values: 0 1x30}
      - {series: 'tickgate_requests_refused_total{instance="typos",code="not_found"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: TickgateLimitReached, eval_time: 9m}
      - alertname: TickgateLimitReached
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, code: resource_exhausted}
            exp_annotations: {summary: Requests keep being refused at a limit}

  - name: TickgateRowsEvicted
    interval: 1m
    input_series:
      - {series: 'tickgate_rows_evicted_total{instance="bad"}', values: 0 0 9x30}
      - {series: 'tickgate_rows_evicted_total{instance="good"}', values: 0x30}
    alert_rule_test:
      - {alertname: TickgateRowsEvicted, eval_time: 20m}
      - alertname: TickgateRowsEvicted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Snapshots lack rows that were evicted}

  - name: TickgateFilesNearLimit
    interval: 1m
    input_series:
      - {series: 'process_open_fds{instance="bad",job="tickgate"}', values: 900x30}
      - {series: 'process_max_fds{instance="bad",job="tickgate"}', values: 1024x30}
      - {series: 'process_open_fds{instance="other",job="other"}', values: 900x30}
      - {series: 'process_max_fds{instance="other",job="other"}', values: 1024x30}
    alert_rule_test:
      - {alertname: TickgateFilesNearLimit, eval_time: 4m}
      - alertname: TickgateFilesNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, job: tickgate}
            exp_annotations: {summary: A gateway is running out of file descriptors}

  - name: TickgateHistoryNotStored
    interval: 1m
    input_series:
      - {series: 'tickgate_history_problem{instance="bad"}', values: 1x30}
      - {series: 'tickgate_history_problem{instance="brief"}', values: 1x4 0x30}
    alert_rule_test:
      - {alertname: TickgateHistoryNotStored, eval_time: 9m}
      - alertname: TickgateHistoryNotStored
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: The history cache cannot store records}

  - name: TickgateHistoryFilesFailing
    interval: 1m
    input_series:
      - {series: 'tickgate_history_failures_total{instance="bad"}', values: 0x20 1x40}
      - {series: 'tickgate_history_failures_total{instance="bad-at-start"}', values: _x20 1x40}
      - {series: 'tickgate_history_failures_total{instance="good"}', values: 0x60}
    alert_rule_test:
      - {alertname: TickgateHistoryFilesFailing, eval_time: 45m}
      - alertname: TickgateHistoryFilesFailing
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Files of the history cache could not be read or written}
          - exp_labels: {severity: warning, instance: bad-at-start}
            exp_annotations: {summary: Files of the history cache could not be read or written}

  - name: TickgateCheckpointsFailing
    interval: 1m
    input_series:
      - {series: 'tickgate_checkpoint_failures_total{instance="bad"}', values: 0+2x30}
      - {series: 'tickgate_checkpoints_total{instance="bad"}', values: 50x30}
      - {series: 'tickgate_checkpoint_failures_total{instance="fenced-once"}', values: 0 1x30}
      - {series: 'tickgate_checkpoints_total{instance="fenced-once"}', values: 0+2x30}
    alert_rule_test:
      - {alertname: TickgateCheckpointsFailing, eval_time: 5m}
      - alertname: TickgateCheckpointsFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: No checkpoint can be written}

  - name: TickgateGroupProblem
    interval: 1m
    input_series:
      - {series: 'tickgate_group_problems{instance="bad"}', values: 1x30}
      - {series: 'tickgate_group_problems{instance="rolling-change"}', values: 1x4 0x30}
    alert_rule_test:
      - {alertname: TickgateGroupProblem, eval_time: 9m}
      - alertname: TickgateGroupProblem
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: The group has a member that does not belong}

  - name: TickgateRebalancing
    interval: 1m
    input_series:
      - {series: 'tickgate_rebalances_total{instance="bad"}', values: 0+2x30}
      - {series: 'tickgate_rebalances_total{instance="rolling-restart"}', values: 0+4x4 16x30}
    alert_rule_test:
      - {alertname: TickgateRebalancing, eval_time: 15m}
      - alertname: TickgateRebalancing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: Partitions keep moving}

  - name: TickgateBadRecords
    interval: 1m
    input_series:
      - {series: 'tickgate_bad_records_total{instance="bad",topic="t",reason="r"}', values: 0+20x30}
      - {series: 'tickgate_records_consumed_total{instance="bad",topic="t",partition="0"}', values: 0+1000x30}
      - {series: 'tickgate_bad_records_total{instance="good",topic="t",reason="r"}', values: 0+5x30}
      - {series: 'tickgate_records_consumed_total{instance="good",topic="t",partition="0"}', values: 0+1000x30}
    alert_rule_test:
      - {alertname: TickgateBadRecords, eval_time: 9m}
      - alertname: TickgateBadRecords
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, topic: t}
            exp_annotations: {summary: Over 1% of t cannot be read}

  - name: TickgateFeedRuleBroken
    interval: 1m
    input_series:
      - {series: 'tickgate_rule_violations_total{instance="bad",topic="t",rule="key_split"}', values: _ _ 1x60}
      - {series: 'tickgate_rule_violations_total{instance="good",topic="t",rule="time_backwards"}', values: 0+9x60}
    alert_rule_test:
      - {alertname: TickgateFeedRuleBroken, eval_time: 40m}
      - alertname: TickgateFeedRuleBroken
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, topic: t, rule: key_split}
            exp_annotations: {summary: A producer of t breaks the rule key_split}

  - name: TickgateDown, under another job
    interval: 1m
    input_series:
      - {series: 'up{instance="never-started",job="pods",app_kubernetes_io_name="tickgate"}', values: 0x30}
      - {series: 'up{instance="stopped",job="hosts"}', values: 1 0x30}
      - {series: 'tickgate_ready{instance="stopped",job="hosts"}', values: 1 stale}
      - {series: 'up{instance="good",job="hosts"}', values: 1x30}
      - {series: 'tickgate_ready{instance="good",job="hosts"}', values: 1x30}
      - {series: 'up{instance="other",job="pods",app_kubernetes_io_name="other"}', values: 0x30}
    alert_rule_test:
      - {alertname: TickgateDown, eval_time: 1m}
      - alertname: TickgateDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: never-started, job: pods, app_kubernetes_io_name: tickgate}
            exp_annotations: {summary: A gateway cannot be scraped}
          - exp_labels: {severity: critical, instance: stopped, job: hosts}
            exp_annotations: {summary: A gateway cannot be scraped}

  - name: TickgateFilesNearLimit, under another job
    interval: 1m
    input_series:
      - {series: 'process_open_fds{instance="bad",job="pods"}', values: 900x30}
      - {series: 'process_max_fds{instance="bad",job="pods"}', values: 1024x30}
      - {series: 'tickgate_ready{instance="bad",job="pods"}', values: 1x30}
    alert_rule_test:
      - alertname: TickgateFilesNearLimit
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, job: pods}
            exp_annotations: {summary: A gateway is running out of file descriptors}

  - name: TickgateAuditLinesLost
    interval: 1m
    input_series:
      - {series: 'tickgate_audit_lines_lost_total{instance="bad"}', values: 0x20 1x40}
      - {series: 'tickgate_audit_lines_lost_total{instance="bad-at-start"}', values: _x20 1x40}
      - {series: 'tickgate_audit_lines_lost_total{instance="good"}', values: 0x60}
    alert_rule_test:
      - {alertname: TickgateAuditLinesLost, eval_time: 19m}
      - {alertname: TickgateAuditLinesLost, eval_time: 45m}
      - alertname: TickgateAuditLinesLost
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: Lines of the audit log could not be written}
          - exp_labels: {severity: critical, instance: bad-at-start}
            exp_annotations: {summary: Lines of the audit log could not be written}

  - name: TickgateJwtKeysFailing
    interval: 1m
    input_series:
      - {series: 'tickgate_jwt_key_failures_total{instance="bad"}', values: 0+1x30}
      - {series: 'tickgate_jwt_key_failures_total{instance="blip"}', values: 0 1 2x30}
    alert_rule_test:
      - {alertname: TickgateJwtKeysFailing, eval_time: 10m}
      - alertname: TickgateJwtKeysFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: The JWT issuer's keys cannot be read}

  # These four say when the market is open, because promtool's clock starts in 1970. The calendar's
  # own test is tests/ops/test_trading_hours.py, in the repository.
  - name: TickgateFeedSilent, from the open to the close
    interval: 1m
    input_series:
      - {series: 'tickgate:market_open_seconds{instance="calendar"}', values: _x10 0+60x10 stale}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="bad",topic="m.equity.tbbo"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="bad",topic="m.equity.bars_1m"}', values: 0+60x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="bad",topic="m.equity.bars_1d"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="bad",topic="m.equity.imbalance"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="bad",topic="signals.alpha"}', values: 0x30}
    alert_rule_test:
      - {alertname: TickgateFeedSilent, eval_time: 13m}
      - alertname: TickgateFeedSilent
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, topic: m.equity.tbbo}
            exp_annotations: {summary: m.equity.tbbo is silent during trading hours}
      - alertname: TickgateFeedSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, topic: m.equity.tbbo}
            exp_annotations: {summary: m.equity.tbbo is silent during trading hours}
      - {alertname: TickgateFeedSilent, eval_time: 21m}

  - name: TickgateFeedSilent, in a group
    interval: 1m
    input_series:
      - {series: 'tickgate:market_open_seconds{instance="calendar"}', values: 3600+60x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="idle-member",namespace="good",topic="m.equity.tbbo"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="busy-member",namespace="good",topic="m.equity.tbbo"}', values: 0+60x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="idle-member",namespace="takeover",topic="m.equity.tbbo"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="stopped-member",namespace="takeover",topic="m.equity.tbbo"}', values: 0+60x12 stale}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="new-owner",namespace="takeover",topic="m.equity.tbbo"}', values: _x15 900+60x14}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="idle-member",namespace="bad",topic="m.equity.tbbo"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="busy-member",namespace="bad",topic="m.equity.tbbo"}', values: 0+60x10 600x20}
    alert_rule_test:
      - {alertname: TickgateFeedSilent, eval_time: 13m}
      - alertname: TickgateFeedSilent
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad, topic: m.equity.tbbo}
            exp_annotations: {summary: m.equity.tbbo is silent during trading hours}
      - alertname: TickgateFeedSilent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad, topic: m.equity.tbbo}
            exp_annotations: {summary: m.equity.tbbo is silent during trading hours}

  - name: TickgateFeedSilent, with no record known
    interval: 1m
    input_series:
      - {series: 'tickgate:market_open_seconds{instance="calendar"}', values: 3600+60x30}
      - {series: 'tickgate_topic_partitions{instance="bad",namespace="bad",topic="m.equity.tbbo"}', values: 2x30}
      - {series: 'tickgate_stream_late_seconds{instance="bad",namespace="bad"}', values: 0x30}
      - {series: 'tickgate_topic_partitions{instance="owns-none",namespace="good",topic="m.equity.tbbo"}', values: 2x30}
      - {series: 'tickgate_stream_late_seconds{instance="owns-none",namespace="good"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="owner",namespace="good",topic="m.equity.tbbo"}', values: 0+60x30}
      - {series: 'tickgate_topic_partitions{instance="too-old",namespace="too-old",topic="m.equity.tbbo"}', values: 2x30}
    alert_rule_test:
      - alertname: TickgateFeedSilent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad, topic: m.equity.tbbo}
            exp_annotations: {summary: m.equity.tbbo is silent during trading hours}

  - name: TickgateFeedSilent, when the gateway is at fault
    interval: 1m
    input_series:
      - {series: 'tickgate:market_open_seconds{instance="calendar"}', values: 3600+60x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="a",namespace="no-kafka",topic="m.equity.tbbo"}', values: 0x30}
      - {series: 'tickgate_kafka_up{instance="a",namespace="no-kafka"}', values: 0x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="a",namespace="behind",topic="m.equity.tbbo"}', values: 0x30}
      - {series: 'tickgate_consumer_lag_seconds{instance="a",namespace="behind",topic="m.equity.tbbo",partition="0"}', values: 600x30}
      - {series: 'tickgate_last_record_timestamp_seconds{instance="sound-replica",namespace="bad",topic="m.equity.tbbo"}', values: 0x30}
      - {series: 'tickgate_kafka_up{instance="sound-replica",namespace="bad"}', values: 1x30}
      - {series: 'tickgate_consumer_lag_seconds{instance="sound-replica",namespace="bad",topic="m.equity.tbbo",partition="0"}', values: 0x30}
      - {series: 'tickgate_kafka_up{instance="lost-replica",namespace="bad"}', values: 0x30}
      - {series: 'tickgate_consumer_lag_seconds{instance="lost-replica",namespace="bad",topic="m.equity.tbbo",partition="0"}', values: 600x30}
    alert_rule_test:
      - alertname: TickgateFeedSilent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad, topic: m.equity.tbbo}
            exp_annotations: {summary: m.equity.tbbo is silent during trading hours}

  - name: TickgateHolidaysRunOut
    interval: 1m
    input_series:
      - {series: 'tickgate:market_date{instance="bad"}', values: 20270101 20990101}
    alert_rule_test:
      - {alertname: TickgateHolidaysRunOut, eval_time: 0m}
      - alertname: TickgateHolidaysRunOut
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: The alert rules need next year's market holidays}
