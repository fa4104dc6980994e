# "critical" means that clients are without live data now. "warning" can wait for working hours.
# docs/operations.md says what to do about each.
groups:
  - name: tickgate-service
    rules:
      - alert: TickgateDown
        expr: up{job="tickgate"} == 0 or absent(up{job="tickgate"})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A gateway cannot be scraped}
      - alert: TickgateKafkaDown
        expr: tickgate_kafka_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: A gateway has lost Kafka}
      - alert: TickgateNotReady
        expr: tickgate_ready == 0 and tickgate_kafka_up == 1
        for: 10m
        labels: {severity: critical}
        annotations: {summary: A gateway does not become ready}
      # A restore begins far behind, by design.
      - alert: TickgateLagHigh
        expr: >-
          max without (partition) (tickgate_consumer_lag_seconds) > 10
          unless tickgate_partitions_restoring > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topic }} is {{ $value | humanizeDuration }} behind"}
      - alert: TickgateTopicNotServed
        expr: tickgate_topic_problem{reason=~"denied|max_partitions"} == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topic }} is not served: {{ $labels.reason }}"}
      - alert: TickgateTopicHeldBack
        expr: tickgate_topic_problem{reason=~"open_transaction|schema_registry|stalled"} == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topic }} is held back: {{ $labels.reason }}"}
      - alert: TickgateTopicDeleted
        expr: tickgate_topic_problem{reason="deleted"} == 1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.topic }} was deleted, or access to it was lost"}
      - alert: TickgateLagStale
        expr: tickgate_consumer_lag_age_seconds > 60 and tickgate_kafka_up == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Lag is not being measured}
      - alert: TickgateGaps
        expr: increase(tickgate_gaps_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: Clients asked for records that Kafka no longer has}

  - name: tickgate-capacity
    rules:
      - alert: TickgateShardSaturated
        expr: rate(tickgate_shard_busy_seconds_total[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Shard {{ $labels.shard }} is over 80% busy"}
      - alert: TickgateBuffersNearLimit
        expr: tickgate_buffered_bytes / tickgate_buffered_limit_bytes > 0.8
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Slow clients fill the buffers}
      - alert: TickgateReplaysWaiting
        expr: tickgate_replays_waiting > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Streams wait for a reader to catch up}
      - alert: TickgateLimitReached
        expr: rate(tickgate_requests_refused_total{code="resource_exhausted"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Requests keep being refused at a limit}
      - alert: TickgateRowsEvicted
        expr: increase(tickgate_rows_evicted_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: Snapshots lack rows that were evicted}
      - alert: TickgateFilesNearLimit
        expr: process_open_fds{job="tickgate"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A gateway is running out of file descriptors}
      - alert: TickgateHistoryNotStored
        expr: tickgate_history_problem == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The history cache cannot store records}
      # The second half catches files that were found damaged at start, before the first scrape.
      - alert: TickgateHistoryFilesFailing
        expr: >-
          increase(tickgate_history_failures_total[15m]) > 0
          or (tickgate_history_failures_total > 0 unless tickgate_history_failures_total offset 15m)
        labels: {severity: warning}
        annotations: {summary: Files of the history cache could not be read or written}

  - name: tickgate-group
    rules:
      - alert: TickgateCheckpointsFailing
        expr: >-
          increase(tickgate_checkpoint_failures_total[10m]) > 0
          and increase(tickgate_checkpoints_total[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: No checkpoint can be written}
      - alert: TickgateGroupProblem
        expr: tickgate_group_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The group has a member that does not belong}
      - alert: TickgateRebalancing
        expr: increase(tickgate_rebalances_total[10m]) > 10
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Partitions keep moving}

  - name: tickgate-feed
    rules:
      - alert: TickgateBadRecords
        expr: >-
          sum without (reason) (rate(tickgate_bad_records_total[5m]))
          / sum without (partition) (rate(tickgate_records_consumed_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of {{ $labels.topic }} cannot be read"}
      # A sound feed has some of the three that are left out. The second half catches what was
      # counted before the first scrape, which increase() would miss.
      - alert: TickgateFeedRuleBroken
        expr: >-
          increase(tickgate_rule_violations_total{rule!~"option_key|time_backwards|event_time_far|undecodable"}[30m]) > 0
          or (tickgate_rule_violations_total{rule!~"option_key|time_backwards|event_time_far|undecodable"} > 0
          unless tickgate_rule_violations_total offset 30m)
        labels: {severity: warning}
        annotations: {summary: "A producer of {{ $labels.topic }} breaks the rule {{ $labels.rule }}"}
