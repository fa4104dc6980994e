"""A group of gateways on three brokers, broken in one way after another."""

import random
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from confluent_kafka import ElectionType

from tests.soak.clients import Client, PackageClient, PlainClient
from tests.soak.link import Link
from tests.soak.load import CHAIN_PARTITIONS, SYMBOLS, TRADE_PARTITIONS, Chain, Trades
from tests.soak.report import Outcome, Report
from tests.support import DEADLINE, Feed, Gateway, wait_until
from tests.support.group import settle
from tests.support.tally import place
from tools.kafka import Cluster, free_port

_SESSION_SECONDS = 4
_MOST_MEMBERS = 4
_RECOVERY_SECONDS = 2 * DEADLINE
_BROKER_SETTINGS = {
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    "replica.lag.time.max.ms": 5000,
    # Leaders move back as part of a broker's fault, or that would be blamed on a later one.
    "auto.leader.rebalance.enable": "false",
}
_GATEWAY_FLAGS = (
    *("--session-timeout", f"{_SESSION_SECONDS}s", "--checkpoint-interval", "5s"),
    # Small, so that a stalled client overflows and the hole has to come from Kafka.
    *("--max-outbox-bytes", "128KiB", "--max-ring-bytes", "1MiB"),
)


class Soak:
    """The first member is never restarted, so that its memory shows any leak."""

    _BROKERS = 3

    def __init__(
        self, stack: ExitStack, directory: Path, rate: int, seed: int, flags: Sequence[str]
    ) -> None:
        self._directory, self._flags = directory, flags
        self._chance = random.Random(seed)
        self._cluster = stack.enter_context(
            Cluster(directory, size=self._BROKERS, settings=_BROKER_SETTINGS)
        )
        self.feed = Feed(self._cluster.address)
        self.trades, self.chain = Trades(self.feed, rate), Chain(self.feed)
        self._partitions = TRADE_PARTITIONS + CHAIN_PARTITIONS

        ports = [free_port() for _ in range(_MOST_MEMBERS)]
        self._gateways = [self._gateway(port) for port in ports]
        self._links = [Link(port) for port in ports]
        for gateway, link in zip(self._gateways, self._links, strict=True):
            stack.callback(gateway.kill)
            stack.callback(link.close)
        self._start_members()
        self._settle(self.members)

        via = [link.address for link in self._links]
        self._stalling = PlainClient("stalling", via[:1], self.trades.topic, SYMBOLS)
        self._prompt = self._prompt_clients(via)
        self.clients = [*self._prompt, self._stalling]
        for client in self.clients:
            client.start()
            stack.callback(client.stop)
            assert client.subscribed.wait(DEADLINE), f"{client.name}: {client.failure}"
        self.trades.start()
        stack.callback(self.trades.stop)
        self._catch_up()

    @property
    def members(self) -> list[Gateway]:
        return [gateway for gateway in self._gateways if gateway.process is not None]

    def faults(self) -> Iterator[Callable[[], None]]:
        """Every kind once, in random order. It leaves as many members as it finds."""
        add = self.add_member
        steps = [
            *([add, self.stop_member], [self.kill_member, add], [self.pause_member]),
            *([self.kill_broker], [self.pause_broker], [self.cut_links], [self.stall_client]),
        ]
        for step in self._chance.sample(steps, len(steps)):
            yield from step

    def survive(self, fault: Callable[[], None]) -> Outcome:
        self.chain.requote(self._chance)
        for watched in self.trades, *self._prompt:
            watched.progress.longest_pause = 0
        fault()
        self._settle(self.members)
        self._catch_up()
        slowest = max(self._prompt, key=lambda client: client.progress.longest_pause)
        return Outcome(
            fault=fault.__name__.replace("_", " "),
            pause=slowest.progress.longest_pause,
            paused=slowest.name,
            kafka_pause=self.trades.progress.longest_pause,
            snapshot_whole=self._snapshot_is_whole(self._chance.choice(self.members)),
            rss=[member.rss() for member in self.members],
        )

    def finish(self) -> None:
        """Ends the load, lets the clients have the last of it, and stops the gateways."""
        self._catch_up()
        self.trades.stop()
        with suppress(AssertionError):  # The report counts what is missing.
            wait_until(lambda: all(map(self._has_all, self.clients)), "the last trades", 30)
        for client in self.clients:
            client.stop()
        for member in self.members:
            member.stop()

    # ---- What a subclass may set up differently ----

    def _start_members(self) -> None:
        for gateway in self._gateways[:3]:
            gateway.start(ready=False)

    def _prompt_clients(self, via: list[str]) -> list[Client]:
        """The clients that never stall. `via` has each gateway's address."""
        topic = self.trades.topic
        return [
            PlainClient("plain", via[1:] + via[:1], topic, SYMBOLS),
            PlainClient("plain-half", via, topic, SYMBOLS[::2]),
            PackageClient("package", via[2:] + via[:2], topic, SYMBOLS),
        ]

    # ---- The faults ----

    def add_member(self) -> None:
        gateway = next(gateway for gateway in self._gateways if gateway.process is None)
        if self._chance.random() < 0.5:
            shutil.rmtree(gateway.args[-1], ignore_errors=True)
        gateway.start(ready=False)

    def stop_member(self) -> None:
        self._victim().stop(seconds=10)

    def kill_member(self) -> None:
        self._victim().kill()

    def pause_member(self) -> None:
        sleeper = self._chance.choice(self.members)
        sleeper.pause()
        self._settle([member for member in self.members if member is not sleeper])
        self.chain.requote(self._chance)
        sleeper.resume()

    def kill_broker(self) -> None:
        broker = self._chance.choice(self._cluster.brokers)
        broker.kill()
        self._catch_up()
        broker.start()
        self._await_replicas()

    def pause_broker(self) -> None:
        broker = self._chance.choice(self._cluster.brokers)
        broker.pause()
        time.sleep(self._chance.uniform(5, 8))
        broker.resume()
        self._await_replicas()

    def cut_links(self) -> None:
        for _ in range(5):
            wait_until(lambda: sum(link.cut() for link in self._links), "a connection to cut")
            time.sleep(self._chance.uniform(0.05, 0.5))

    def stall_client(self) -> None:
        first = self.members[0]
        overflows = first.status().totals.overflows
        self._stalling.reading.clear()
        wait_until(lambda: first.status().totals.overflows > overflows, "an overflow")
        self._stalling.reading.set()

    # ---- Their aftermath ----

    def _gateway(self, port: int) -> Gateway:
        args = [
            *("serve", "--brokers", self.feed.brokers, "--group", self.feed.name, *_GATEWAY_FLAGS),
            *self._flags,
            *("--listen", f"127.0.0.1:{port}", "--state-dir", self._directory / f"state-{port}"),
        ]
        gateway = Gateway(args, self._directory / f"gateway-{port}.log")
        gateway.http_address = f"127.0.0.1:{free_port()}"
        return gateway

    def _victim(self) -> Gateway:
        """A member that has clients, if there is one besides the first."""
        others = self.members[1:]
        serving = [m for m in others if any(not s.relayed for s in m.status().streams)]
        return self._chance.choice(serving or others)

    def _settle(self, members: list[Gateway]) -> None:
        settle(members, self._partitions, _RECOVERY_SECONDS)

    def _await_replicas(self) -> None:
        """Kafka survives one failure at a time. Its leaders then go back to where they were."""

        def everywhere(holds: Callable[[Any], bool]) -> bool:
            topics = self.feed.admin.list_topics(timeout=DEADLINE).topics.values()
            return all(holds(p) for topic in topics for p in topic.partitions.values())

        def moved_back() -> bool:
            self.feed.admin.elect_leaders(ElectionType.PREFERRED).result(DEADLINE)
            return everywhere(lambda p: p.leader == p.replicas[0])

        in_sync = partial(everywhere, lambda p: len(p.isrs) == self._BROKERS)
        wait_until(in_sync, "the replicas to be in sync", _RECOVERY_SECONDS)
        wait_until(moved_back, "the leaders to move back", _RECOVERY_SECONDS)

    def _catch_up(self) -> None:
        """Waits until each client has, from each partition, a trade written after this call."""
        mark = self.trades.written

        def stuck() -> dict[str, list[int]]:
            for client in self.clients:
                assert client.failure is None, f"{client.name} failed: {client.failure!r}"
            everyone = {"Kafka": self.trades, **{client.name: client for client in self.clients}}
            short = {n: e.progress.short_of(mark, TRADE_PARTITIONS) for n, e in everyone.items()}
            return {name: partitions for name, partitions in short.items() if partitions}

        with suppress(AssertionError):
            wait_until(lambda: not stuck(), "the clients", _RECOVERY_SECONDS)
        if partitions := stuck():
            for member in self.members:
                (self._directory / f"status-{member.pid}.txt").write_text(str(member.status()))
            raise AssertionError(f"stuck on these partitions: {partitions}")

    def _has_all(self, client: Client) -> bool:
        written = self.trades.written
        rounds, rest = divmod(written, len(SYMBOLS))
        due = rounds * len(client.symbols) + len(set(SYMBOLS[:rest]) & set(client.symbols))
        return len(client.serials) >= due

    def _snapshot_is_whole(self, member: Gateway) -> bool:
        def answer() -> object:
            stream = member.snapshot(symbols=["SPXW"])
            return None if stream.end() == grpc.StatusCode.UNAVAILABLE else stream

        rows = wait_until(answer, "a snapshot", _RECOVERY_SECONDS).all()
        return sorted(map(place, rows)) == sorted(map(place, self.chain.latest.values()))


def run(directory: Path, minutes: float, rate: int, seed: int, flags: Sequence[str]) -> bool:
    """Goes through every fault once, and again until the time is up."""
    print(f"Starting three brokers and three gateways; {rate} records/s, seed {seed}.", flush=True)
    with ExitStack() as stack:
        soak = Soak(stack, directory, rate, seed, flags)
        kind = "real" if soak.chain.real else "invented"
        print(f"Snapshots are of the {kind} SPXW chain: {len(soak.chain.latest):,} contracts.")
        report = Report()
        while not report.outcomes or report.seconds < minutes * 60:
            for fault in soak.faults():
                report.add(soak.survive(fault))
        soak.finish()
        passed = report.conclude(soak.feed.read(soak.trades.topic, TRADE_PARTITIONS), soak.clients)
        report.summarise_faults()
        return passed
