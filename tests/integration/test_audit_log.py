"""The record of who received what."""

import json
import os
import urllib.error
import urllib.request
from contextlib import closing

import grpc
import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.integration.test_access import Code, issue, outcome
from tests.support import assert_exactly, run_tickgate, wait_until
from tests.support.issuer import Issuer

NAME = 'desk"}\n{"event":"forged\x1b[2J'


def lines(path, count):
    def read():
        whole = path.read_text().split("\n")[:-1] if path.exists() else []
        return len(whole) >= count and [json.loads(line) for line in whole]

    return wait_until(read, f"{count} lines")


def test_each_use_and_refusal_has_a_line(feed, serve, tmp_path):
    topic, signals = feed.create("equity.tbbo", 1), feed.create("signals.audited", 1)
    log, tokens = tmp_path / "audit.jsonl", tmp_path / "tokens.yaml"
    rights = "--symbols", "AAPL", "--publish-topics", signals
    issue(tokens, "research", "--claim", "groups=research", *rights)
    with closing(Issuer()) as issuer:
        flags = "--tokens", tokens, *issuer.flags, "--publish-topics", signals
        gateway = serve(*flags, "--audit-log", log)
        gateway.token = token = issuer.token()
        expired, stranger = issuer.token(seconds=-5, sub=1234), issuer.token(sub=1234, groups=None)
        stream = gateway.subscribe(topics=[topic], all_symbols=True, client_name=NAME)
        feed.trades(topic, ["AAPL", "MSFT", "AAPL"])
        stream.take(2)
        stream.close()
        start, end = lines(log, 2)

    assert (start["event"], end["event"]) == ("stream_start", "stream_end")
    for line in start, end:
        assert (line["version"], line["principal"], line["subject"]) == (1, "research", "u17")
        assert line["selection"] == {"topics": [topic], "symbols": ["AAPL"], "client_name": NAME}
        assert (line["topics"], line["stream"]) == ([topic], start["stream"])
        assert line["run"] == start["run"]
        assert "127.0.0.1" in line["peer"]
    assert (end["updates"], end["reason"]) == (2, "client_left")
    assert end["bytes"] > 0

    def publish(symbol):
        records = [pb.PublishRecord(symbol=symbol, payload=b'{"score": 1}')] * 3
        request = pb.PublishRequest(topic=signals, records=records)
        return gateway.stub.Publish(request, metadata=gateway.metadata)

    def next_line(*names):
        seen.append(lines(log, len(seen) + 1)[-1])
        return [seen[-1][name] for name in names]

    seen = [start, end]
    gateway.snapshot(topics=[topic], symbols=["AAPL"]).all()
    assert next_line("event", "updates", "reason") == ["snapshot", 1, "completed"]
    publish("AAPL")
    assert next_line("event", "topics", "records", "reason") == ["publish", [signals], 3, "ok"]
    with pytest.raises(grpc.RpcError):
        publish("MSFT")
    assert next_line("event", "rpc", "reason") == ["refusal", "Publish", "permission_denied"]
    gateway.open(symbols=["MSFT"]).end()
    assert next_line("event", "subject", "selection") == ["refusal", "u17", {"symbols": ["MSFT"]}]
    gateway.open(topics=["absent"], symbols=["AAPL"]).end()
    assert next_line("event", "reason") == ["refusal", "not_found"]

    for other, name in (expired, "research"), (stranger, ""):
        gateway.token = other
        assert outcome(gateway) != Code.OK
        assert next_line("event", "principal", "subject") == ["refusal", name, "1234"]
    gateway.token = wrong = "tg_" + "x" * 43
    assert outcome(gateway) == Code.UNAUTHENTICATED
    assert next_line("rpc", "principal", "reason") == ["ListTopics", "", "unauthenticated"]
    url = f"http://{gateway.http_address}/status.json"
    with pytest.raises(urllib.error.HTTPError):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        opener.open(urllib.request.Request(url, headers={"Authorization": f"Bearer {wrong}"}))
    assert next_line("rpc", "reason") == ["status.json", "unauthenticated"]

    gateway.token = token
    last = gateway.subscribe(symbols=["AAPL"])
    gateway.stop()
    assert last.end() == Code.UNAVAILABLE
    assert [line.get("reason") for line in lines(log, 1)[len(seen) :]] == [None, "shutdown"]
    text = log.read_text()
    assert not any(secret in text for secret in [wrong, *token.split("."), "\x1b"])


def test_it_follows_rotation_and_tells_of_lost_lines(feed, serve, tmp_path):
    topic = feed.create()
    log = tmp_path / "audit.jsonl"
    gateway = serve("--audit-log", log)

    def use():
        gateway.snapshot(topics=[topic], all_symbols=True).all()

    use()
    lines(log, 1)
    log.rename(tmp_path / "audit.1")
    use()
    assert len(lines(log, 1)) == len(lines(tmp_path / "audit.1", 1)) == 1
    os.truncate(log, 0)
    use()
    assert len(lines(log, 1)) == 1

    log.rename(moved := tmp_path / "audit.2")
    log.mkdir()
    use()
    lines(moved, 2)
    log.rmdir()
    log.symlink_to("/dev/full")
    use()
    use()
    gateway.wait_for_metric("tickgate_audit_lines_lost_total", 2)
    log.unlink()
    log.write_text('{"cut": "short"}')
    use()
    _, lost, after = lines(log, 3)
    assert (lost["event"], lost["lines"], after["event"]) == ("lost", 2, "snapshot")
    gateway.wait_for_metric("tickgate_audit_lines_total", 5)


def test_a_blocked_log_holds_up_neither_streams_nor_a_stop(feed, serve, tmp_path):
    topic = feed.create()
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb"):
        gateway = serve("--audit-log", pipe)
        many = ["AAPL", *(f"S{number}" for number in range(15_000))]  # More than a pipe holds.
        streams = [gateway.subscribe(topics=[topic], symbols=many) for _ in range(2)]
        sent = feed.trades(topic, ["AAPL"])
        for stream in streams:
            assert_exactly(stream.take(1), sent)
        gateway.stop()
    assert "have not been written" in gateway.log


def test_it_may_go_to_standard_output_but_not_nowhere(feed, serve, tmp_path):
    gateway = serve("--audit-log", "-")
    gateway.open(topics=["absent"], all_symbols=True).end()
    wait_until(lambda: '"event":"refusal"' in gateway.log, "the line")
    run = run_tickgate("serve", "--brokers", feed.brokers, "--audit-log", tmp_path / "no" / "log")
    assert run.returncode != 0
    assert "--audit-log: cannot open" in run.stderr
