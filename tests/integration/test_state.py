"""Rows outlive a gateway, in its state folder or in its group's state topic."""

import resource
import shutil
import time
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import ConfigResource, NewTopic

from tests.support import DEADLINE, assert_rows, option, run_tickgate, trade, wait_until
from tests.support.disk import on_a_small_disk

OFTEN = ("--checkpoint-interval", "200ms")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def topic(feed):
    return feed.create("equity.tbbo", partitions=2)


@pytest.fixture
def state_topic(feed):
    """That of the group named after the feed, which deletes it afterwards."""
    return f"tickgate.state.{feed.name}"


def send_old(feed, gateway, topic, records):
    """Sends records that a running gateway reads, but that are beyond any look-back."""
    sent = feed.send_all(topic, records, time=time.time() - 86_400)
    gateway.wait_for(sent)
    return sent


def old_trades(feed, gateway, topic, *symbols):
    return send_old(feed, gateway, topic, [(symbol, trade(symbol)) for symbol in symbols])


def rows(gateway, *topics):
    return gateway.snapshot(topics=topics, all_symbols=True).all()


def wait_until_stored(folder, text):
    """RocksDB's write-ahead log holds a checkpoint's bytes as they are."""
    logs = folder / "db"
    wait_until(lambda: any(text in log.read_bytes() for log in logs.glob("*.log")), "a checkpoint")


def wait_until_shared(feed, state_topic, text):
    """Returns the first committed record of the state topic whose value holds `text`."""
    settings = {"bootstrap.servers": feed.brokers, "group.id": "unused", "log_level": 0}
    with closing(Consumer({**settings, "enable.auto.commit": False})) as consumer:
        consumer.assign([TopicPartition(state_topic, 0, 0)])

        def find():
            records = [r for r in consumer.consume(1000, 0.1) if not r.error()]
            return [r for r in records if text in (r.value() or b"")]

        return wait_until(find, "a checkpoint")[0]


def wait_for_more(gateway, counter, more):
    goal = gateway.metric(counter) + more
    wait_until(lambda: gateway.metric(counter) >= goal, f"{counter} to reach {goal}")


def create_topic(feed, name, config=None):
    feed.admin.create_topics([NewTopic(name, 1, config=config or {})])[name].result(DEADLINE)
    wait_until(lambda: feed.is_led(name, 1), name)


def refusal(feed, folder, *flags):
    """The last line of a gateway that fails to start."""
    ports = "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"
    source = "--brokers", feed.brokers, "--topics", feed.patterns
    result = run_tickgate("serve", *source, *ports, "--state-dir", folder, *flags)
    assert result.returncode == 1, result.stderr
    line = result.stderr.splitlines()[-1]
    assert str(folder) in line
    return line


def test_a_lone_gateway_keeps_old_rows_and_writes_nothing_to_kafka(feed, serve, topic, folder):
    chains = feed.create("options.snaps_1s", partitions=1)
    topics_before = set(feed.admin.list_topics(timeout=DEADLINE).topics)
    gateway = serve("--state-dir", folder)
    kept = old_trades(feed, gateway, topic, "AAPL", "MSFT")
    contracts = [("SPXW", option("SPXW", "2099-01-16", "C", strike)) for strike in (6800, 6900)]
    kept += send_old(feed, gateway, chains, contracts)
    before = rows(gateway, topic, chains)

    gateway.stop()
    missed = feed.send(topic, "NVDA", trade("NVDA"), time=time.time() - 86_400)
    gateway.start()

    after = rows(gateway, topic, chains)
    assert_rows(after, [*kept, missed])
    assert all(row in after for row in before)
    added = set(feed.admin.list_topics(timeout=DEADLINE).topics) - topics_before
    assert not [name for name in added if name.startswith("tickgate.")]
    assert rows(serve(), topic, chains) == [], "the look-back alone must not find these rows"


def test_rows_survive_kill_and_deleted_ones_stay_gone(feed, serve, topic, folder):
    gateway = serve("--state-dir", folder, *OFTEN)
    kept, _ = old_trades(feed, gateway, topic, "AAPL", "DELISTED")
    wait_until_stored(folder, b"AAPL")
    wait_until_stored(folder, b"DELISTED")
    tombstone = feed.send(topic, "DELISTED", None)
    last = feed.send(topic, "LAST", trade("LAST"), partition=tombstone.partition)
    wait_until_stored(folder, b"LAST")
    gateway.kill()
    feed.delete_records(topic, last.partition, last.offset)

    assert_rows(rows(gateway.start(), topic), [kept, last])


def test_a_recreated_topic_does_not_get_the_old_rows(feed, serve, topic, folder):
    gateway = serve("--state-dir", folder)
    old_trades(feed, gateway, topic, "AAPL", "MSFT")
    gateway.stop()
    feed.delete(topic)
    feed.create("equity.tbbo", partitions=2)
    new = feed.trades(topic, ["NVDA", "SPY"], each=3)[-2:]

    assert_rows(rows(gateway.start(), topic), new)
    assert_rows(rows(gateway.restart(), topic), new)


def test_locked_foreign_and_damaged_folders_are_refused(feed, serve, topic, folder, tmp_path):
    gateway = serve("--state-dir", folder)
    old_trades(feed, gateway, topic, "AAPL")
    assert "is locked by another process" in refusal(feed, folder)
    gateway.restart().stop()

    assert 'holds other files, such as "state"' in refusal(feed, tmp_path)
    assert 'holds "checkpoints of a lone gateway"' in refusal(feed, folder, "--group", feed.name)
    table = next(folder.glob("db/*.sst"))
    table.write_bytes(b"damage" + table.read_bytes()[6:])
    assert "is damaged" in refusal(feed, folder)

    shutil.rmtree(folder)
    assert rows(gateway.start(), topic) == []


def test_a_full_disk_is_reported_once_and_costs_no_row(feed, serve, topic, folder):
    gateway = serve("--state-dir", folder, *OFTEN)
    sent = old_trades(feed, gateway, topic, "AAPL")
    wait_until_stored(folder, b"AAPL")
    resource.prlimit(gateway.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
    sent += feed.trades(topic, [f"S{n}" for n in range(50)], padding=10_000)
    wait_until(lambda: "Cannot save checkpoints" in gateway.log, "a warning")
    sent += old_trades(feed, gateway, topic, "MSFT")

    assert_rows(rows(gateway, topic), sent)
    gateway.stop()
    assert gateway.log.count(f"state folder {folder} cannot be read or written") == 1
    assert_rows(rows(gateway.start(), topic), sent)


def test_saving_resumes_each_time_that_a_full_disk_has_room_again(
    feed, serve, topic, folder, tmp_path
):
    disk = tmp_path / "disk"
    gateway = serve("--state-dir", disk / "state", *OFTEN)
    gateway.stop()
    shutil.rmtree(disk)
    gateway.program = on_a_small_disk(disk, tmp_path / "confined")
    gateway.start()
    inside = Path(f"/proc/{gateway.pid}/root{disk}")

    sent = []
    for times, symbol in enumerate(["AAPL", "MSFT"], 1):
        with pytest.raises(OSError, match="No space left"):
            (inside / "filler").write_bytes(bytes(4 << 20))
        sent += send_old(feed, gateway, topic, [(symbol, trade(symbol, padding="x" * 20_000))])
        wait_for_more(gateway, "tickgate_checkpoint_failures_total", 3)
        (inside / "filler").unlink()
        wait_for_more(gateway, "tickgate_checkpoints_total", 1)
        assert gateway.log.count("is on a full disk") == times
        assert gateway.log.count("Checkpoints are being saved again") == times

    gateway.pause()
    shutil.copytree(inside / "state", folder)
    gateway.kill()
    assert_rows(rows(serve("--state-dir", folder), topic), sent)


def test_a_member_restores_from_the_state_topic_and_leaves_no_folder(
    feed, serve, topic, state_topic, tmp_path
):
    gateway = serve("--group", feed.name, *OFTEN, env={"TMPDIR": str(tmp_path)})
    assert len(list(tmp_path.iterdir())) == 1
    sent = old_trades(feed, gateway, topic, "AAPL")
    wait_until_shared(feed, state_topic, b"AAPL")
    large = trade("MSFT", padding="x" * 900_000)
    sent += send_old(feed, gateway, topic, [("MSFT", large)])
    gateway.stop()
    assert list(tmp_path.iterdir()) == []

    assert_rows(rows(gateway.start(), topic), sent)
    (settings,) = feed.admin.describe_configs([ConfigResource("topic", state_topic)]).values()
    assert settings.result(DEADLINE)["cleanup.policy"].value == "compact"


def test_a_checkpoint_that_lacks_a_row_is_not_used(feed, serve, state_topic):
    topic = feed.create("equity.tbbo", partitions=1)
    gateway = serve("--group", feed.name)
    old_trades(feed, gateway, topic, "AAPL", "MSFT")
    recent = feed.trades(topic, ["NVDA"])
    gateway.wait_for(recent)
    gateway.stop()
    feed.send(state_topic, wait_until_shared(feed, state_topic, b"NVDA").key(), None)

    assert_rows(rows(gateway.start(), topic), recent)
    assert "its 2 rows are not the 3 that it was saved with" in gateway.log


def test_a_member_waits_for_a_checkpoint_behind_an_open_transaction(feed, serve, state_topic):
    topic = feed.create("equity.tbbo", partitions=1)
    gateway = serve("--group", feed.name)
    sent = old_trades(feed, gateway, topic, "AAPL")
    gateway.stop()
    row, header = (wait_until_shared(feed, state_topic, text) for text in (b"AAPL", topic.encode()))
    feed.send(state_topic, header.key(), None)
    paused = feed.producer({"transactional.id": feed.name})
    paused.init_transactions(DEADLINE)
    paused.begin_transaction()
    feed.send(state_topic, row.key(), None, producer=paused)
    feed.send(state_topic, header.key(), header.value())

    gateway.start(ready=False)
    with pytest.raises(AssertionError, match="waited"):
        gateway.wait_until_ready(seconds=3)
    paused.abort_transaction(DEADLINE)
    assert_rows(rows(gateway.wait_until_ready(), topic), sent)


def test_a_deleted_state_topic_is_made_and_filled_again(feed, serve, topic, state_topic):
    gateway = serve("--group", feed.name, *OFTEN)
    sent = old_trades(feed, gateway, topic, "AAPL", "MSFT")
    assert sent[0].partition != sent[1].partition, "one partition must stay quiet"
    wait_until_shared(feed, state_topic, b"AAPL")
    wait_until_shared(feed, state_topic, b"MSFT")
    feed.admin.delete_topics([state_topic])[state_topic].result(DEADLINE)
    sent += old_trades(feed, gateway, topic, "NVDA")
    wait_until(lambda: "again from its beginning" in gateway.log, "a new state topic")
    for symbol in b"AAPL", b"MSFT", b"NVDA":
        wait_until_shared(feed, state_topic, symbol)

    assert_rows(rows(gateway.restart(), topic), sent)


def test_a_state_topic_that_cannot_be_created_is_counted_and_made_later(
    feed, serve, topic, state_topic
):
    rival = state_topic.replace(".", "_")
    create_topic(feed, rival)
    gateway = serve("--group", feed.name, *OFTEN)
    # What the alert TickgateCheckpointsFailing asks for, though no record has come.
    wait_for_more(gateway, "tickgate_checkpoint_failures_total", 2)
    assert gateway.metric("tickgate_checkpoints_total") == 0
    sent = old_trades(feed, gateway, topic, "AAPL")

    feed.delete(rival)
    wait_until(lambda: gateway.metric("tickgate_checkpoints_total"), "a checkpoint")
    assert_rows(rows(gateway.restart(), topic), sent)


@pytest.mark.parametrize("warning", ["Cannot create the state topic", "Cannot save checkpoints"])
def test_without_its_state_topic_a_member_says_so_once_and_looks_back(
    feed, serve, topic, state_topic, warning
):
    if "create" in warning:  # Kafka refuses a name that differs from another only by "." and "_".
        create_topic(feed, state_topic.replace(".", "_"))
    else:  # Room for the marker that ends a transaction, and not for a checkpoint.
        create_topic(feed, state_topic, {"cleanup.policy": "compact", "max.message.bytes": "90"})
    gateway = serve("--group", feed.name, *OFTEN)
    old_trades(feed, gateway, topic, "AAPL")
    wait_until(lambda: warning in gateway.log, "a warning")
    recent = feed.trades(topic, ["MSFT"])
    gateway.wait_for(recent)
    gateway.stop()
    assert gateway.log.count(warning) == 1

    snapshot = gateway.start().snapshot(topics=[topic], all_symbols=True)
    assert_rows(snapshot.all(), recent)
    assert snapshot.notice("SNAPSHOT_END").complete_since_ns > (time.time() - 3600) * 1e9
