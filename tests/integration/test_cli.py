"""The commands that run a gateway or are its clients."""

import json
import re
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

from tests.soak.link import Link
from tests.support import DEADLINE, assert_exactly, binary, option, run_tickgate, wait_until
from tests.support.data import ROOT
from tests.support.gateway import environment

FREE_PORTS = "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"


def objects(text):
    return [SimpleNamespace(**json.loads(line)) for line in text.split("\n")[:-1]]


def succeed(*args, **how):
    done = run_tickgate(*args, **how)
    assert done.returncode == 0, done.stderr
    return done


def failure(*args, code, **how):
    done = run_tickgate(*args, **how)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1), done.stderr
    return done.stderr


@contextmanager
def running(directory, *args):
    """A command in the background, with its output in the files `out` and `err`."""
    out, err = directory / "out", directory / "err"
    with out.open("w") as stdout, err.open("w") as stderr:
        command = [binary(), *map(str, args)]
        process = subprocess.Popen(command, stdout=stdout, stderr=stderr, env=environment())

    def said(text, times=1):
        wait_until(lambda: err.read_text().count(text) >= times, f"{text!r} on standard error")

    try:
        yield SimpleNamespace(process=process, out=out, err=err, said=said)
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def nowhere():
    """An address that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_usage_errors_exit_2_and_name_the_cause(nowhere, tmp_path):
    config = tmp_path / "gateway.yaml"
    config.write_bytes(b"\xef\xbb\xbfshards: 1\r\nmax_row: 2\r\n")
    serve = "serve", "--brokers", nowhere, *FREE_PORTS
    tail = "tail", "--gateway", nowhere, "equity.tbbo"
    cases = {
        "expected a command": (),
        "unknown flag --shard; did you mean --shards?": (*serve, "--shard", 1),
        "--max-outbox-bytes: expected a size": (*serve, "--max-outbox-bytes", "lots"),
        'gateway.yaml:2: unknown setting "max_row"': (*serve, "--config", config),
        "no.such.setting": (*serve, "-X", "no.such.setting=1"),
        "name a SYMBOL": tail,
        "--since: expected a time": (*tail, "AAPL", "--since", "soon"),
        "--speed needs --since": (*tail, "AAPL", "--speed", 2),
        "--speed must be above 0": (*tail, "AAPL", "--since", "1m", "--speed", 0),
        "--depth must be 1 or more": (*tail, "AAPL", "--depth", 0),
        "--at: expected a time": ("snapshot", "equity.tbbo", "AAPL", "--at", "soon"),
        "--name is required": ("token", "--tokens", tmp_path / "tokens"),
    }
    for cause, args in cases.items():
        assert cause in failure(*args, code=2)
    assert "TICKGATE_LANES: expected" in failure(*serve, env={"TICKGATE_LANES": "x"}, code=2)
    assert "TICKGATE_BROKERS?" in failure(*serve, env={"TICKGATE_BROKER": "x"}, code=2)
    assert re.fullmatch(r"tickgate \d+\.\d+\.\d+\n", succeed("--version").stdout)


def test_the_docs_have_every_setting_and_flag():
    operations = (ROOT / "docs/operations.md").read_text()
    table = operations.split("<!-- settings:begin -->")[1].split("<!-- settings:end -->")[0]
    assert table.strip() == succeed("settings").stdout.strip(), "paste in `tickgate settings`"
    pages = table + "".join((ROOT / f"docs/{n}.md").read_text() for n in ("commands", "security"))
    for command in "serve", "demo", "tail", "snapshot", "symbols", "status", "token":
        flags = set(re.findall(r"--[a-z-]+", succeed(command, "--help").stdout))
        assert flags - set(re.findall(r"--[a-z-]+", pages)) == set(), command


def test_a_flag_beats_its_variable_which_beats_the_file(feed, serve, tmp_path):
    topic = feed.create("signals.marks", 1)
    config = tmp_path / "gateway.yaml"
    config.write_text(
        "shards: 1\nreplay_readers: 1\nmax_buffered_bytes: 32MiB\nlog_format: json\n"
        f"topic_settings:\n  {topic}:\n"
        "    kind: bar\n    spellings: {mark: close}\n    price_scale: 100\n"
    )
    variables = {"TICKGATE_SHARDS": "2", "TICKGATE_REPLAY_READERS": "2", "TICKGATE_OTHER_TOOL": "1"}
    gateway = serve("--config", config, "--shards", 3, env=variables)
    status = gateway.status()
    assert len(status.shards) == 3
    assert (status.totals.replay_readers, status.totals.buffered_bytes_limit) == (2, 32 << 20)
    stream = gateway.subscribe(symbols=["A"])
    feed.send(topic, "A", {"mark": 1250})
    assert stream.take(1)[0].bar.close == 12.5

    gateway.stop()
    lines = [(line.level, line.message) for line in objects(gateway.log)]
    assert ("warning", "ignoring the unknown variable TICKGATE_OTHER_TOOL") in lines
    assert lines[-1] == ("info", "stopped")


def test_serve_stops_when_signalled_while_it_waits_for_kafka(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        brokers = f"127.0.0.1:{silent.getsockname()[1]}"
        flags = "--brokers", brokers, "--connect-timeout", "10m", *FREE_PORTS
        with running(tmp_path, "serve", *flags) as serve:
            silent.settimeout(DEADLINE)
            with silent.accept()[0]:
                serve.process.terminate()
                assert serve.process.wait(DEADLINE) == 0
            assert "stopped while starting" in serve.err.read_text()


def test_tail_prints_live_updates_up_to_a_count(gateway, module_feed, topics, symbol, tmp_path):
    tail = "tail", topics.tbbo, "--prefix", symbol, "--gateway", gateway.address
    with running(tmp_path, *tail, "--json", "--count", 3) as command:
        command.said("subscribed")
        sent = module_feed.trades(topics.tbbo, [symbol + " B"], each=5)
        assert command.process.wait(DEADLINE) == 0
    updates = objects(command.out.read_text())
    assert_exactly(updates, sent[:3])
    assert [update.tbbo["price"] for update in updates] == [1, 2, 3]

    gateway.wait_for(sent)
    (row,) = objects(succeed(*tail, "--json", "--snapshot", "--raw", "-n", 1).stdout)
    assert json.loads(row.raw)["price"] == 5
    titles, line = succeed(*tail, "--snapshot", "-n", 1).stdout.splitlines()
    assert titles.split()[2:7] == ["SYMBOL", "PRICE", "SIZE", "SIDE", "BID"]
    assert line.split()[-7:] == [symbol, "B", "5.00", "10", "buy", "4.75", "5.25"]


def test_tail_replays_a_window(gateway, module_feed, topics, symbol):
    now = time.time()
    sent = [module_feed.trades(topics.tbbo, [symbol], time=now - 3600 * h)[0] for h in (5, 3, 1)]
    window = "--since", "4h", "--until", "2h", "--json", "--gateway", gateway.address
    assert_exactly(objects(succeed("tail", topics.tbbo, symbol, *window).stdout), sent[1:2])


def test_tail_fails_on_a_window_that_is_not_whole(feed, serve):
    topic = feed.create(partitions=1)
    sent = feed.trades(topic, ["A"], each=3, time=time.time() - 600)
    feed.delete_records(topic, 0, before=1)
    window = "--since", "1h", "--until", "now", "--json", "--gateway", serve().address
    done = run_tickgate("tail", topic, "A", *window)
    assert_exactly(objects(done.stdout), sent[1:])
    assert done.returncode == 1
    assert "lacks part of the window" in done.stderr


def test_tail_conflates_to_the_latest(gateway, module_feed, topics, symbol, tmp_path):
    flags = "--json", "--conflate", "1s", "--gateway", gateway.address
    with running(tmp_path, "tail", topics.tbbo, symbol, *flags) as tail:
        tail.said("subscribed")
        module_feed.trades(topics.tbbo, [symbol], each=200)
        wait_until(lambda: '"price":200' in tail.out.read_text(), "the last price")
        assert len(objects(tail.out.read_text())) < 200


def test_tail_waits_for_its_place_after_a_lost_link(feed, serve, tmp_path):
    topic = feed.create()
    gateway = serve("--max-streams", 1)
    with running(tmp_path, "tail", topic, "--all", "--gateway", gateway.address) as tail:
        tail.said("subscribed")
        tail.process.send_signal(signal.SIGSTOP)
        rival = gateway.restart().subscribe(all_symbols=True)
        tail.process.send_signal(signal.SIGCONT)
        tail.said("--max-streams")
        rival.close()
        tail.said("subscribed", 2)


def test_tail_survives_a_cut_link_and_a_silent_gateway(feed, serve, tmp_path):
    topic = feed.create()
    first, second = serve(), serve()
    with closing(Link(int(first.address.rpartition(":")[2]))) as link:
        flags = "--json", "--timeout", "2s", "--gateway", f"{second.address},{link.address}"
        with running(tmp_path, "tail", topic, "--all", *flags) as tail:
            tail.said("subscribed")
            sent = feed.trades(topic, "ABC", each=20)
            second.pause()
            sent += feed.trades(topic, "ABC", each=20)
            tail.said("has sent nothing for 2s")
            tail.said("subscribed", 2)
            second.kill()
            link.cut()
            sent += feed.trades(topic, "ABC", each=20)
            tail.said("subscribed", 3)
            wait_until(lambda: len(objects(tail.out.read_text())) >= len(sent), "every update")
            tail.process.send_signal(signal.SIGINT)
            assert tail.process.wait(DEADLINE) == 0
    assert_exactly(objects(tail.out.read_text()), sent)


def test_tail_ends_quietly_when_its_reader_goes(gateway, module_feed, topics, symbol):
    gateway.wait_for(module_feed.trades(topics.tbbo, [symbol]))
    tail = [binary(), "tail", topics.tbbo, symbol, "--snapshot", "--gateway", gateway.address]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment()}
    with subprocess.Popen(tail, text=True, **pipes) as process:
        try:
            assert "SYMBOL" in process.stdout.readline()
            process.stdout.close()
            assert process.wait(DEADLINE) == 0
            assert "tickgate:" not in process.stderr.read()
        finally:
            process.kill()
    with open("/dev/full", "w") as full:
        done = subprocess.run(tail, text=True, timeout=DEADLINE, **pipes | {"stdout": full})
    assert done.returncode == 1
    assert "No space left" in done.stderr


def test_snapshot_filters_and_sorts_contracts(gateway, module_feed, topics, symbol):
    chain = [
        (symbol, option(symbol, expiry, side, strike))
        for expiry in ("2099-01-16", "2099-02-20")
        for side in "PC"
        for strike in (110, 100, 90)
    ]
    gateway.wait_for(module_feed.send_all(topics.options, chain))
    snapshot = "snapshot", topics.options, symbol, "--gateway", gateway.address
    assert len(objects(succeed(*snapshot, "--json").stdout)) == 12
    done = succeed(
        *snapshot, "--expiry", "2099-02-20", "--put-or-call", "call", "--min-strike", 100
    )
    assert re.findall(r"\d{6}[CP]\d{8}", done.stdout) == ["990220C00100000", "990220C00110000"]
    assert "2 rows" in done.stderr
    assert "expiry" in failure(*snapshot, "--expiry", "tomorrow", code=2)


def test_symbols_pages_and_a_key_cannot_command_the_terminal(gateway, module_feed, topics):
    names = [f"P{n:05}" for n in range(10_050)] + ["P\x1b[2J"]
    gateway.wait_for(module_feed.send_all(topics.signals, [(name, "{}") for name in names]))
    where = "--gateway", gateway.address
    listed = objects(succeed("symbols", topics.signals, "--json", *where).stdout)
    assert [info.symbol for info in listed] == sorted(names)
    for command in "symbols", "snapshot":
        shown = succeed(command, topics.signals, "--prefix", "P\x1b", *where).stdout
        assert "\x1b" not in shown
        assert r"P\x1b[2J" in shown


def test_status_shows_topics_and_clients(gateway, topics, nowhere):
    stream = gateway.subscribe(topics=[topics.bars], symbols=["IBM"], client_name="notebook")
    shown = succeed("status", env={"TICKGATE_GATEWAY": gateway.address}).stdout
    assert ", ready; Kafka is up" in shown
    assert re.search(r"equity\.tbbo .* \.\.\.\.\n", shown)
    assert re.search(r"notebook .* live .*equity\.bars_1m IBM\n", shown)
    (status,) = objects(
        succeed("status", "--json", "--gateway", f"{nowhere},{gateway.address}").stdout
    )
    assert {topic["name"] for topic in status.topics} == set(topics)
    stream.close()


def test_a_wrong_gateway_or_topic_is_one_line(gateway, topics, nowhere):
    for command in ("tail", "--all"), ("snapshot", "--all"), ("symbols",):
        assert f"cannot reach a gateway at {nowhere}" in failure(
            *command, topics.tbbo, "--gateway", nowhere, code=1
        )
        assert "equity.tbbo" in failure(*command, "nothing", "--gateway", gateway.address, code=1)


def test_what_the_demo_suggests_works_as_printed(launch, tmp_path):
    demo = launch("demo", "--rate", 500)
    wait_until(lambda: re.search(r" AAPL +\d+\.\d\d", demo.log), "a trade on its screen")
    assert "simulated" in demo.log
    suggestions = re.findall(r"^  (.* --gateway \S+)$", demo.log, re.MULTILINE)
    assert len(suggestions) == 5
    for suggestion in suggestions:
        shell = {"cwd": tmp_path, "env": environment(), "timeout": DEADLINE, "text": True}
        command = ["bash", "-o", "pipefail", "-c", f"{suggestion} | head -n 4"]
        done = subprocess.run(command, capture_output=True, **shell)
        assert (done.returncode, done.stdout.count("\n")) == (0, 4), (suggestion, done.stderr)
    status = demo.status()
    assert len(status.topics) == 11
    assert all(sum(p.rows for p in topic.partitions) for topic in status.topics)


def test_the_demo_ends_after_its_duration(tmp_path):
    flags = "--duration", "100ms", "--rate", 500, *FREE_PORTS
    assert "Try these" in succeed("demo", *flags, env={"TMPDIR": str(tmp_path)}).stdout
    assert list(tmp_path.iterdir()) == []
