# "critical" means that clients are without live data now, or that the audit log is losing lines.
# "warning" can wait for working hours. docs/operations.md says what to do about each.
groups:
  - name: tickgate-service
    rules:
      # A target is a gateway by its job, by the label of the Kubernetes pods, or by its metrics.
      - record: tickgate:up
        expr: >-
          up{job="tickgate"} or up{app_kubernetes_io_name="tickgate"}
          or (up and last_over_time(tickgate_ready[1d]))
      - alert: TickgateDown
        expr: tickgate:up == 0 or (absent(up{job="tickgate"}) unless on () tickgate:up)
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

  - name: tickgate-access
    rules:
      # The second half catches lines that were lost before the first scrape.
      - alert: TickgateAuditLinesLost
        expr: >-
          increase(tickgate_audit_lines_lost_total[15m]) > 0
          or (tickgate_audit_lines_lost_total > 0 unless tickgate_audit_lines_lost_total offset 15m)
        labels: {severity: critical}
        annotations: {summary: Lines of the audit log could not be written}
      # The wait is longer than the window, so one failure is not enough.
      - alert: TickgateJwtKeysFailing
        expr: increase(tickgate_jwt_key_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: The JWT issuer's keys cannot be read}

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
        expr: >-
          (process_open_fds{job="tickgate"} or (process_open_fds and tickgate_ready))
          / process_max_fds > 0.8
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

  # The regular session of US equities. docs/operations.md says how to change it.
  - name: tickgate-trading-hours
    rules:
      # PromQL knows only UTC. This is New York's wall clock: 5 hours behind, or 4 from the second
      # Sunday of March (the 8th or later) at 07:00 UTC to the first of November at 06:00 UTC. Each
      # sum in it is the date of the latest Sunday, as MMDD.
      - record: tickgate:market_clock_seconds
        expr: >-
          vector(time()) - 5 * 3600 + 3600
          * (100 * month(vector(time()) - 7 * 3600) + day_of_month(vector(time()) - 7 * 3600)
             - day_of_week(vector(time()) - 7 * 3600) >= bool 308)
          * (100 * month(vector(time()) - 6 * 3600) + day_of_month(vector(time()) - 6 * 3600)
             - day_of_week(vector(time()) - 6 * 3600) < bool 1101)
      # YYYYMMDD, as a value and then as a label.
      - record: tickgate:market_date
        expr: >-
          10000 * year(tickgate:market_clock_seconds) + 100 * month(tickgate:market_clock_seconds)
          + day_of_month(tickgate:market_clock_seconds)
      - record: tickgate:market_day
        expr: count_values("date", tickgate:market_date)
      # The NYSE's holidays, and the days on which it closes at 13:00.
      - record: tickgate:market_holiday
        expr: >-
          tickgate:market_day{date=~"2026(0101|0119|0216|0403|0525|0619|0703|0907|1126|1225)"}
          or tickgate:market_day{date=~"2027(0101|0118|0215|0326|0531|0618|0705|0906|1125|1224)"}
          or tickgate:market_day{date=~"2028(0117|0221|0414|0529|0619|0704|0904|1123|1225)"}
      - record: tickgate:market_closes_early
        expr: tickgate:market_day{date=~"20261127|20261224|20271126|20280703|20281124"}
      - alert: TickgateHolidaysRunOut
        expr: tickgate:market_date >= 20281201
        labels: {severity: warning}
        annotations: {summary: The alert rules need next year's market holidays}
      # How long the market has been open. There is no series while it is closed.
      - record: tickgate:market_open_seconds
        expr: >-
          tickgate:market_clock_seconds % 86400 - 9.5 * 3600 >= 0
          and tickgate:market_clock_seconds % 86400 < 16 * 3600
          and (day_of_week(tickgate:market_clock_seconds) >= 1 <= 5)
          unless on () tickgate:market_holiday
          unless on () (tickgate:market_clock_seconds % 86400 >= 13 * 3600 and on () tickgate:market_closes_early)

      # A member knows only its own partitions, so the latest of all gateways counts, also of one that
      # has just stopped. A topic with no known record has 0, except on gateways that are too old to
      # say, which also lack tickgate_stream_late_seconds.
      - record: tickgate:last_record_timestamp_seconds
        expr: >-
          max by (cluster, namespace, job, topic) (
            max_over_time(tickgate_last_record_timestamp_seconds[5m])
            or (0 * tickgate_topic_partitions and ignoring (topic) tickgate_stream_late_seconds))
      # The feed is not blamed if all gateways have lost Kafka, or all are behind on some partition.
      - alert: TickgateFeedSilent
        expr: >-
          time() - tickgate:last_record_timestamp_seconds{topic=~".*[.]((equity|futures)[.](tbbo|bars_1s|bars_1m)|options[.]snaps_1s)"} > 120
          and on () tickgate:market_open_seconds > 120
          unless on (cluster, namespace, job) max by (cluster, namespace, job) (tickgate_kafka_up) == 0
          unless on (cluster, namespace, job, topic)
          min by (cluster, namespace, job, topic, partition) (tickgate_consumer_lag_seconds) > 10
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.topic }} is silent during trading hours"}
