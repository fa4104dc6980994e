"""Metrics tell the truth under load, and when Kafka is gone."""

from contextlib import closing

from tests.support import DEADLINE, Feed, assert_exactly, flowing, wait_until

LAGS = "tickgate_consumer_lag_records", "tickgate_consumer_lag_seconds"
NOT_SERVING = b"\x08\x02"  # A serialized HealthCheckResponse.


def test_counts_agree_with_what_happened_and_name_no_symbol_or_client(feed, serve):
    topic = feed.create(partitions=2)
    gateway = serve("--shards", 2)
    stream = gateway.subscribe(symbols=["ZZTOP"], client_name="desk-nine")
    feed.trades(topic, ["OTHER"], each=30, partition=0)
    feed.trades(topic, ["ZZTOP"], each=12, partition=1)
    stream.take(12)
    gateway.wait_for_metric("tickgate_records_consumed_total", 30, topic=topic, partition=0)
    gateway.wait_for_metric("tickgate_records_consumed_total", 12, topic=topic, partition=1)
    gateway.wait_for_metric("tickgate_shard_records_total", 42)
    gateway.wait_for_metric("tickgate_updates_sent_total", 12)
    for lag in LAGS:
        gateway.wait_for_metric(lag, 0, topic=topic)
    metrics = gateway.metrics()
    assert (metrics.sum("tickgate_streams"), metrics.sum("tickgate_rows")) == (1, 2)
    assert metrics.sum("tickgate_latency_seconds_count") > 0
    assert "ZZTOP" not in metrics.text
    assert "desk-nine" not in metrics.text
    stream.close()
    gateway.wait_for_metric("tickgate_streams", 0)


def test_lag_is_never_negative_however_often_it_is_scraped(gateway, module_feed, topics):
    with flowing(module_feed, topics.tbbo, [f"N{n}" for n in range(100)]) as sent:
        while len(sent) < 10_000:
            metrics = gateway.metrics()
            for lag in LAGS:
                values = [value for _, value in metrics.series(lag, topic=topics.tbbo)]
                assert len(values) == 4
                assert min(values) >= 0


def test_a_silent_broker_shows_in_metrics_readiness_and_streams(private_kafka, serve):
    with closing(Feed(private_kafka.address)) as feed:
        topic = feed.create()
        gateway = serve(feed=feed)
        stream = gateway.subscribe(all_symbols=True)
        sent = feed.trades(topic, "ABC")
        stream.take(3)
        private_kafka.pause()
        try:
            stream.notice("SOURCE_DOWN")
            gateway.wait_for_metric("tickgate_kafka_up", 0)
            assert gateway.metric("tickgate_consumer_lag_age_seconds") > 2
            assert (gateway.get("/healthz")[0], gateway.get("/readyz")[0]) == (200, 503)
            check = gateway.channel().unary_unary("/grpc.health.v1.Health/Check")
            wait_until(lambda: check(b"", timeout=DEADLINE) == NOT_SERVING, "gRPC's health check")
        finally:
            private_kafka.resume()
        stream.notice("SOURCE_UP")
        sent += feed.trades(topic, "ABC")
        assert_exactly(stream.take(6), sent)
        gateway.wait_until_ready()
        wait_until(lambda: gateway.metric("tickgate_consumer_lag_age_seconds") < 2, "fresh lag")
