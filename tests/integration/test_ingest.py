"""Reading Kafka: producers' habits, transactions, new topics, backlogs and stalls."""

import time
from itertools import pairwise

from confluent_kafka.admin import NewPartitions

from tests.support import DEADLINE, assert_exactly, option, trade, wait_until

LONG_AGO = {"seconds": 1}
SMALL_FETCHES = ("-X", "queued.min.messages=50", "-X", "max.partition.fetch.bytes=32768")


def test_a_symbol_that_two_partitioners_split_is_delivered_whole_and_reported(feed, serve):
    topic = feed.create(partitions=10)
    gateway = serve()
    live = gateway.subscribe(symbols=["AAPL"])
    crc32 = feed.producer({"partitioner": "consistent_random"})
    sent = []
    for _ in range(5):
        sent += feed.trades(topic, ["AAPL"]) + feed.trades(topic, ["AAPL"], producer=crc32)
    assert {record.partition for record in sent} == {2, 7}
    assert_exactly(live.take(10), sent)
    assert_exactly(gateway.subscribe(symbols=["AAPL"], start_time=LONG_AGO).take(10), sent)
    gateway.wait_for_metric("tickgate_rule_violations_total", 1, topic=topic, rule="key_split")


def test_each_record_of_a_trickle_arrives_by_itself(gateway, module_feed, topics, symbol):
    stream = gateway.subscribe(symbols=[symbol])
    sent = []
    for idle_seconds in 0, 0, 0.01, 0.1, 1.5:
        time.sleep(idle_seconds)
        sent += module_feed.trades(topics.tbbo, [symbol])
        assert_exactly(stream.take(len(sent)), sent)


def test_a_topic_made_after_start_is_read_from_its_first_record(feed, serve):
    gateway = serve()
    stream = gateway.subscribe(all_symbols=True)
    topic = feed.create("futures.tbbo")
    # Older than any look-back, so only reading from the beginning finds it.
    sent = feed.trades(topic, ["OLD"], time=time.time() - 86_400)
    sent += feed.trades(topic, "ABCDEF", each=20)
    assert_exactly(stream.take(len(sent)), sent)
    assert gateway.subscribe(topics=[topic], symbols=["A"]).notice("SUBSCRIBED").topics == [topic]


def test_a_topic_can_be_subscribed_to_as_soon_as_it_exists(feed, serve):
    feed.create("equity.bars_1s", 1)
    gateway = serve()
    topic = feed.create()
    stream = gateway.subscribe(topics=[topic], all_symbols=True)
    sent = feed.trades(topic, "ABCDEF")
    assert_exactly(stream.take(6), sent)


def test_partitions_added_to_a_topic_are_read_from_their_first_record(feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve()
    stream = gateway.subscribe(topics=[topic], symbols=["A"])
    feed.admin.create_partitions([NewPartitions(topic, 2)])[topic].result(DEADLINE)
    wait_until(lambda: feed.is_led(topic, 2), "the new partition")
    sent = feed.trades(topic, ["A"], each=3, partition=1)
    assert_exactly(stream.take(3), sent)
    gateway.wait_for_metric("tickgate_rule_violations_total", 1, rule="partition_count_changed")


def test_each_broken_rule_is_counted(feed, serve):
    topic, options = feed.create(partitions=1), feed.create("options.snaps_1s", 1)
    gateway = serve()
    stream = gateway.subscribe(all_symbols=True)
    quote, ns = option("XSP", "2099-01-16", "C", 100), 1_761_661_800 * 10**9
    broken = {
        "key_variant": (topic, [("IBM", trade("IBM")), ("ibm", trade("ibm"))]),
        "key_mismatch": (topic, [("GE", trade("GM"))]),
        "time_backwards": (topic, [("F", trade("F", ts_event=ns - n)) for n in range(2)]),
        "undecodable": (topic, [("T", b"not JSON")]),
        "option_key": (options, [(quote["chain"], quote)]),
    }
    sent = []
    for rule, (to, records) in broken.items():
        assert gateway.metric("tickgate_rule_violations_total", rule=rule) == 0
        sent += feed.send_all(to, records)
        gateway.wait_for_metric("tickgate_rule_violations_total", 1, rule=rule)
    assert len(stream.take(len(sent))) == len(sent)


def test_a_topic_past_the_limit_on_partitions_is_named_and_not_served(feed, serve):
    small, large = feed.create(partitions=2), feed.create("futures.tbbo", 9)
    gateway = serve("--max-partitions", 8)
    assert [topic.name for topic in gateway.status().topics] == [small]
    assert f"not serving {large}: its partitions would pass --max-partitions" in gateway.log


def test_a_backlog_on_one_partition_of_ten_is_read_without_stalls(feed, serve):
    topic = feed.create(partitions=10)
    gateway = serve(*SMALL_FETCHES, "--session-timeout", "60s")
    stream = gateway.subscribe(all_symbols=True)
    gateway.pause()
    producer = feed.producer({"batch.num.messages": 250})
    sent = feed.trades(topic, "ABCD", each=5000, partition=3, producer=producer)
    gateway.resume()
    arrivals = []
    while len(stream.updates) < len(sent):
        stream.take(len(stream.updates) + 1)
        arrivals.append(time.monotonic())
    assert_exactly(stream.updates, sent)
    # The queue fills some eighty times. A back-off would show at each; a busy machine, at a few.
    assert sum(later - earlier > 0.45 for earlier, later in pairwise(arrivals)) < 8


def test_every_partition_reaches_its_end_through_bursts_and_freezes(feed, serve):
    topic = feed.create(partitions=10)
    gateway = serve(*SMALL_FETCHES, "--max-ring-bytes", "1MiB", "--max-outbox-bytes", "64KiB")
    stream = gateway.subscribe(all_symbols=True)
    names = [f"B{n}" for n in range(100)]
    sent = []
    for _ in range(10):
        gateway.pause()
        sent += feed.trades(topic, names, each=10)
        gateway.resume()
        sent += feed.trades(topic, names, each=5)
    assert_exactly(stream.take(len(sent)), sent)
    gateway.wait_for_metric("tickgate_consumer_lag_records", 0, topic=topic)


def test_an_aborted_transaction_is_no_update_no_gap_and_no_lag(feed, serve):
    topic = feed.create(partitions=1)
    gateway = serve()
    live = gateway.subscribe(symbols=["A"])
    before = gateway.subscribe(symbols=["A"]).cursor
    producer = feed.producer({"transactional.id": feed.name})
    producer.init_transactions(DEADLINE)
    committed = []
    for commit in True, False, True, False:
        producer.begin_transaction()
        sent = feed.trades(topic, ["A"], each=3, producer=producer)
        if commit:
            producer.commit_transaction(DEADLINE)
            committed += sent
        else:
            producer.abort_transaction(DEADLINE)
    assert_exactly(live.take(6), committed)
    wait_until(lambda: gateway.status().topics[0].partitions[0].next_offset == 16, "the markers")
    gateway.wait_for_metric("tickgate_consumer_lag_records", 0, topic=topic)
    gateway.wait_for_metric("tickgate_consumer_lag_seconds", 0, topic=topic)

    # A new gateway has nothing in memory for this stream, so it reads the holes in Kafka.
    resumed = serve("--max-ring-bytes", "0").subscribe(symbols=["A"], resume=before)
    resumed.notice("CAUGHT_UP")
    committed += feed.trades(topic, ["A"])
    for stream in live, resumed:
        assert_exactly(stream.take(7), committed)
        assert not stream.notices("GAP")
