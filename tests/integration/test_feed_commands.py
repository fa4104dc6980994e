"""`tickgate topics`, `publish` and `simulate` on Apache Kafka."""

import gzip
import json
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Consumer, TopicPartition

from kafka import KafkaProducer
from tests.support import binary, option, real_data, run_tickgate, trade, wait_until

SYMBOLS = ["AAPL", "MSFT", "SPY", "BRK B", "CL:BF Q6-U6-V6", "aapl", "É", *map(str, range(40))]


def run(feed, *args, **how):
    return run_tickgate(*args, "--brokers", feed.brokers, **how)


def listed(feed, *args):
    result = run(feed, "topics", "list", "--json", *args)
    assert result.returncode == 0, result.stderr
    return {row["topic"]: row for row in map(json.loads, result.stdout.splitlines())}


def read(feed, topic, partitions=1):
    total = sum(feed.end_offsets(topic, partitions))
    consumer = Consumer({"bootstrap.servers": feed.brokers, "group.id": feed.name})
    consumer.assign([TopicPartition(topic, p, 0) for p in range(partitions)])
    records = consumer.consume(total, timeout=30) if total else []
    consumer.close()
    assert len(records) == total
    return records


def lines(payloads):
    return "".join(json.dumps(payload) + "\n" for payload in payloads)


def test_topics_create_is_repeatable_and_never_changes_a_count(feed):
    topic, busy = feed.topic("equity.tbbo"), feed.topic("equity.bars_1s")
    first = run(feed, "topics", "create", topic)
    assert (first.returncode, first.stdout.split()[-4:]) == (0, [topic, "10", "1", "created"])

    again = run(feed, "topics", "create", topic, busy, "--rate", 50_000)
    assert again.returncode == 0
    assert [row.split()[-1] for row in again.stdout.splitlines()[1:]] == ["exists", "created"]
    assert "keep their partition count" in again.stderr

    wait_until(lambda: feed.is_led(busy, 50), "leaders")
    feed.trades(topic, ["AAPL"], each=3)
    rows = listed(feed, "--topics", feed.patterns)
    assert {name: (r["kind"], r["partitions"], r["records"]) for name, r in rows.items()} == {
        topic: ("tbbo", 10, 3),
        busy: ("bar", 50, 0),
    }


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["--partitions", 5, "--rate", 10], 2, "not both"),
        (["--partitions", 0], 2, "at least 1"),
        (["-X", "partitioner=consistent"], 2, '"partitioner" cannot be changed'),
        (["--replication-factor", 3], 1, "only 1 broker"),
    ],
)
def test_topics_create_says_why_it_cannot(feed, args, code, cause):
    result = run(feed, "topics", "create", feed.topic("x"), *args)
    assert result.returncode == code
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_publish_and_kafka_python_agree_on_partitions(feed):
    topic = feed.create(partitions=10)
    producer = KafkaProducer(bootstrap_servers=feed.brokers)
    sent = {symbol: producer.send(topic, b"theirs", symbol.encode()) for symbol in SYMBOLS}
    theirs = {symbol: future.get(30).partition for symbol, future in sent.items()}
    producer.close()

    short_name = topic.removeprefix("market_data.")
    result = run(feed, "publish", short_name, "-", stdin=lines(map(trade, SYMBOLS)))
    assert result.stdout == f"Sent {len(SYMBOLS)} records to {topic}.\n"
    records = [record for record in read(feed, topic, 10) if record.value() != b"theirs"]
    assert {record.key().decode(): record.partition() for record in records} == theirs


def test_publish_sends_the_bytes_of_saved_files_unchanged(feed, tmp_path):
    topic = feed.create(partitions=1)
    payloads = [b'{ "Symbol" : "BRK\\/B", "price": 1.50, "size": NaN }', b'{"symbol":"A"}']
    forms = [
        b"\xef\xbb\xbf" + b"\r\n\r\n".join(payloads),
        gzip.compress(b"[\n" + b",\n".join(payloads) + b"\n]\n"),
    ]
    for form in forms:
        (tmp_path / "saved").write_bytes(form)
        assert run(feed, "publish", topic, tmp_path / "saved").returncode == 0
    expected = list(zip([b"BRK/B", b"A"], payloads, strict=True)) * len(forms)
    assert [(record.key(), record.value()) for record in read(feed, topic)] == expected


def test_publish_keys_by_a_named_member_and_options_by_root(feed):
    topic = feed.create("options.snaps_1s", partitions=1)
    contract = option("SPXW", "2025-10-28", "C", 6875)
    run(feed, "publish", topic, "-", stdin=lines([contract | {"symbol": "SPX"}]))
    run(feed, "publish", topic, "-", "--key", "name", stdin=lines([{"name": "QQQ251028C00600000"}]))
    assert [record.key() for record in read(feed, topic)] == [b"SPXW", b"QQQ"]


def test_publish_names_a_bad_line_and_can_go_on_from_it(feed, tmp_path):
    topic, file = feed.create(partitions=1), tmp_path / "day.jsonl"
    file.write_text(lines([trade("A"), trade("B")]) + "\n" + lines([{"price": 1}, trade("D")]))
    result = run(feed, "publish", topic, file)
    assert result.returncode == 1
    assert result.stderr.startswith(f"tickgate: {file}, line 4: no key")
    assert result.stderr.endswith("2 records were sent, so go on with --skip 2\n")

    file.write_text(lines(map(trade, "ABCD")))
    assert run(feed, "publish", topic, file, "--skip", 2).returncode == 0
    assert [record.key() for record in read(feed, topic)] == [b"A", b"B", b"C", b"D"]


def test_publish_says_why_it_cannot(feed, tmp_path):
    topic = feed.create(partitions=1, config={"max.message.bytes": "200"})
    (tmp_path / "large").write_text(lines([trade("A", padding="x" * 2_000_000)]))
    (tmp_path / "refused").write_text(lines([trade("A", padding=list(range(500)))]))
    for args, cause in [
        ([topic + "o", "-"], f"did you mean {topic}?"),
        ([topic, tmp_path / "absent"], "absent: No such file"),
        ([topic, tmp_path], "Is a directory"),
        ([topic, tmp_path / "large"], "large, line 1: cannot write to"),
        ([topic, tmp_path / "refused"], "max.message.bytes; Kafka acknowledged 0 of 1 record"),
    ]:
        result = run(feed, "publish", *args)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
        assert cause in result.stderr
    assert topic + "o" not in feed.admin.list_topics().topics


def test_publish_streams_an_open_pipe_at_its_rate_until_interrupted(feed):
    topic = feed.create(partitions=1)
    command = [binary(), "publish", topic, "-", "--rate", "10", "--brokers", feed.brokers]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        start_ms = time.time() * 1000
        print(lines(map(trade, "ABCDEF")), file=process.stdin, flush=True)
        wait_until(lambda: feed.end_offsets(topic, 1) == [6], "records from an open pipe")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
        assert "interrupted; 6 records were sent" in process.stderr.read()
    assert read(feed, topic)[-1].timestamp()[1] - start_ms >= 400


def test_a_long_publish_shows_its_progress(feed):
    topic = feed.create(partitions=1)
    done = run(feed, "publish", topic, "-", "--rate", 10, stdin=lines(map(trade, "A" * 58)))
    assert done.returncode == 0
    assert "records so far" in done.stderr


def test_publish_takes_the_real_option_chain(feed):
    file = real_data("options/spx_chain.jsonl.gz")
    topic = feed.create("options.snaps_1s", partitions=1)
    assert run(feed, "publish", topic, file).returncode == 0
    records = read(feed, topic)
    assert [record.value() for record in records] == gzip.decompress(file.read_bytes()).splitlines()
    assert Counter(record.key() for record in records)[b"SPXW"] == 12_762


def test_the_standard_topics_take_a_simulated_feed_that_the_doctor_finds_clean(feed, request):
    standard = "market_data.equity.*,market_data.futures.*,market_data.options.*,signals.khawk.*"
    if listed(feed, "--topics", standard):
        pytest.skip("this broker already has standard topics")
    assert "run `tickgate topics create` first" in run(feed, "simulate").stderr
    missing = run(feed, "doctor", "--topics", standard)
    assert missing.returncode == 1
    assert "Standard topics are missing" in missing.stdout

    names = [row.split()[0] for row in run(feed, "topics", "create").stdout.splitlines()[1:]]
    request.addfinalizer(lambda: [f.result(30) for f in feed.admin.delete_topics(names).values()])
    assert len(names) == 11
    for _ in range(2):  # The second run must not repeat the history.
        assert run(feed, "simulate", "--duration", "500ms").returncode == 0
    rows = listed(feed, "--topics", standard)
    assert sorted(name for name, row in rows.items() if row["records"]) == sorted(names)
    clean = run(feed, "doctor", "--topics", standard, "--window", "0s")
    assert clean.returncode == 0, clean.stdout


def test_a_failed_handshake_is_one_line_with_its_cause(sasl_kafka):
    right = sasl_kafka.sasl.client_settings()
    cases = {
        "invalid credentials": right | {"sasl.password": "hunter2"},
        "certificate verify failed": {k: v for k, v in right.items() if k != "ssl.ca.location"},
        "does security.protocol match": {},
    }

    def attempt(settings):
        flags = [word for pair in settings.items() for word in ("-X", "=".join(pair))]
        return run_tickgate("topics", "list", "--brokers", sasl_kafka.sasl_address, *flags)

    assert attempt(right).returncode == 0
    with ThreadPoolExecutor(len(cases)) as pool:  # Each takes the whole time-out.
        results = list(pool.map(attempt, cases.values()))
    for cause, result in zip(cases, results, strict=True):
        assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
        assert cause in result.stderr
        assert "hunter2" not in result.stderr
