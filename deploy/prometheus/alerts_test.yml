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
