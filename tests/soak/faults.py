"""A group of gateways on three brokers, broken in one way after another."""

import itertools
import json
import random
import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import grpc
from confluent_kafka import ElectionType, KafkaException

from tests.soak.clients import Client, PackageClient, PlainClient
from tests.soak.footprint import ProbedGateway, Sampler, describe, judge_memory
from tests.soak.link import Link
from tests.soak.liveness import Liveness
from tests.soak.load import CHAIN_PARTITIONS, SYMBOLS, TRADE_PARTITIONS, Chain, Trades
from tests.soak.replayer import Replayer
from tests.soak.report import Outcome, Report, judge_caches
from tests.support import DEADLINE, Authority, Feed, Gateway, wait_until
from tests.support.group import settle
from tests.support.tally import place
from tools.kafka import Cluster, Sasl, free_port
from tools.kafka.acls import Acls

G = TypeVar("G", bound=Gateway)

_SESSION_SECONDS = 4
_MOST_MEMBERS = 4
_RECOVERY_SECONDS = 2 * DEADLINE
# For Kafka's own recovery, which is not under test, and slows as its logs grow.
_KAFKA_SECONDS = 10 * DEADLINE
_CONFLATE_SECONDS = 0.5
# How late a slow reader that asked for conflation may be.
_SLOW_READER_SECONDS = 10
# Within and beyond --time-skew, either way. Kafka refuses a record that is an hour ahead.
_SKEWS = (-86_400, -300, -30, 30, 300, 1800)
_TROUBLE = "BEHIND", "SOURCE_DOWN", "NOT_FOUND", "PERMISSION_DENIED", "the cause"
# The faults of a step leave as many members as they find.
STEPS = {
    "stop_member": ("add_member", "stop_member"),
    "kill_member": ("kill_member", "add_member"),
    **{
        name: (name,)
        for name in (
            *("pause_member", "kill_broker", "pause_broker", "cut_links", "stall_client"),
            *("wrong_clock", "open_transaction", "change_acl", "slow_reader"),
        )
    },
}
# Without those that must last a while to show anything. A wrong clock cuts the links too.
SHORT_STEPS = [
    name
    for name in STEPS
    if name not in ("cut_links", "open_transaction", "change_acl", "slow_reader")
]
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
# Small, so that in a long run the oldest records leave the cache.
CACHE_FLAG = "--history-bytes=8MiB"


# It may return a remark for the report.
Fault = Callable[[], str | None]


@dataclass(frozen=True)
class Plan:
    rate: int
    seed: int
    flags: Sequence[str]  # For every member.
    steps: Collection[str] = ()
    max_lag: float | None = None  # None where a member may be too old to announce its lag.


class Soak:
    """The first member is never restarted, so that its memory shows any leak."""

    _BROKERS = 3

    def __init__(self, stack: ExitStack, directory: Path, plan: Plan) -> None:
        self._directory, self._plan = directory, plan
        self._chance = random.Random(plan.seed)
        self._problems: list[str] = []  # Of the current fault.
        self._cluster = stack.enter_context(self._new_cluster())
        self.feed = Feed(self._cluster.address)
        self.trades, self.chain = Trades(self.feed, plan.rate), Chain(self.feed)
        self._partitions = TRADE_PARTITIONS + CHAIN_PARTITIONS

        ports = [free_port() for _ in range(_MOST_MEMBERS)]
        self.first = self._gateway(ports[0], ProbedGateway)
        self._gateways = [self.first, *(self._gateway(port, Gateway) for port in ports[1:])]
        self._links = [Link(port) for port in ports]
        for gateway, link in zip(self._gateways, self._links, strict=True):
            stack.callback(gateway.kill)
            stack.callback(link.close)
        self._start_members()
        self._settle(self.members)

        self.via = via = [link.address for link in self._links]
        self._stalling = PlainClient("stalling", via[:1], self.trades.topic, SYMBOLS)
        self._prompt = self._prompt_clients(via)
        self.clients = [*self._prompt, self._stalling]
        if plan.max_lag is not None:
            self._watch_lateness(via, plan.max_lag)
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

    def faults(self) -> Iterator[Fault]:
        """Each step of the plan once, in random order."""
        for step in self._chance.sample(list(self._plan.steps), len(self._plan.steps)):
            yield from (getattr(self, name) for name in STEPS[step])

    def survive(self, fault: Fault) -> Outcome:
        self.chain.requote(self._chance)
        for watched in self.trades, *self._prompt:
            watched.progress.longest_pause = 0
        judges = {client.name: client.liveness for client in self.clients if client.liveness}
        for judge in judges.values():
            judge.oldest = 0
        self._problems = []
        remark = fault()
        self._settle(self.members)
        self._catch_up()
        for client in self.clients:
            client.may_be_denied = False
        for name, judge in judges.items():
            if judge.example:
                self._problems.append(f"called live to {name}: {judge.example}")
                judge.example = ""
        slowest = max(self._prompt, key=lambda client: client.progress.longest_pause)
        return Outcome(
            fault=fault.__name__.replace("_", " "),
            pause=slowest.progress.longest_pause,
            paused=slowest.name,
            kafka_pause=self.trades.progress.longest_pause,
            snapshot_whole=self._snapshot_is_whole(self._chance.choice(self.members)),
            rss=[member.rss() for member in self.members],
            oldest_live=max((judge.oldest for judge in judges.values()), default=0),
            remark=remark or "",
            problems=self._problems,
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
        broker.start(wait=False)
        broker.wait_until_started(_KAFKA_SECONDS)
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

    def wrong_clock(self) -> str:
        """Clients resume meanwhile, so that such records are read from the past too."""
        self.trades.skew = skew = self._chance.choice(_SKEWS)
        self._catch_up()
        self.cut_links()
        self.trades.skew = 0
        return f"{skew:+} s"

    def open_transaction(self) -> str:
        commit = self._chance.random() < 0.5
        before = self._troubles()
        with self.trades.held_back(self._chance.randrange(TRADE_PARTITIONS), commit):
            told = self._hold_up(before)
        return f"{'committed' if commit else 'aborted'}; {told}"

    def change_acl(self) -> str:
        right = self._chance.choice(["READ", "ALL"])
        for client in self.clients:
            client.may_be_denied = True
        acls = Acls(self._cluster)
        before = self._troubles()  # A gateway may have told its clients before `deny` returns.
        acls.deny(self.trades.topic, right)
        told = self._hold_up(before)
        acls.grant(self.trades.topic)
        return f"{right} denied; {told}"

    def slow_reader(self) -> str:
        """Two clients read at a fifth of the rate: one catches up, and one asked for conflation."""
        latest, end = 0.0, time.monotonic() + 2 * _SLOW_READER_SECONDS
        with self._slowed(self._stalling, self._yielding):
            while time.monotonic() < end:
                time.sleep(0.1)
                # Against a prompt reader, as Kafka or a gateway may hold up both.
                prompt, slow = (
                    self.trades.written_at[client.progress.slowest()]
                    for client in (self._prompt[0], self._yielding)
                )
                latest = max(latest, prompt - slow)
        remark = f"the reader that conflates was {latest:.1f} s late"
        if latest > _SLOW_READER_SECONDS:
            self._problems.append(remark)
        return remark

    @contextmanager
    def _slowed(self, *clients: Client) -> Iterator[None]:
        for client in clients:
            client.pace = 5 / self.trades.rate
        yield
        for client in clients:
            client.pace = 0

    def _troubles(self) -> dict[str, int]:
        """How often a prompt client has been told of each."""
        client = self._prompt[0]
        assert isinstance(client, PlainClient)
        return {word: client.told[word] for word in _TROUBLE}

    def _hold_up(self, before: dict[str, int]) -> str:
        """Lets records that the gateways cannot read grow late. Clients must be told meanwhile."""
        assert self._plan.max_lag is not None
        time.sleep(self._plan.max_lag + self._chance.uniform(6, 9))
        told = [word for word, count in self._troubles().items() if count > before[word]]
        if not told:
            self._problems.append("a stream stood still, and was not told")
        return f"told {', '.join(told) or 'nothing'}"

    # ---- Setting up, and the faults' aftermath ----

    def _new_cluster(self) -> Cluster:
        """ACLs need a principal, so for them the gateways log in, with SCRAM over TLS."""
        sasl = None
        if "change_acl" in self._plan.steps:
            identity = Authority(self._directory).issue("kafka")
            sasl = Sasl(identity.cert, identity.key, identity.ca)
        return Cluster(
            self._directory,
            size=self._BROKERS,
            sasl=sasl,
            authorizer=sasl is not None,
            settings=_BROKER_SETTINGS,
        )

    def _watch_lateness(self, via: list[str], max_lag: float) -> None:
        """Adds clients that conflate, and judges the phases that plain clients are given."""
        trades, topic = self.trades, self.trades.topic
        self._yielding = PackageClient("yielding", via, topic, SYMBOLS, on_slow="conflate")
        ticking = PlainClient("conflated", via[::-1], topic, SYMBOLS, conflate=_CONFLATE_SECONDS)
        self.clients += self._yielding, ticking
        for client in self.clients:
            if isinstance(client, PlainClient):
                allowed = max_lag + client.conflate
                client.liveness = Liveness(trades.written_at, trades.stored_at, allowed)

    def _gateway(self, port: int, kind: type[G]) -> G:
        brokers, flags = self._cluster.address, list(self._plan.flags)
        if sasl := self._cluster.sasl:
            config = self._directory / "gateway.yaml"
            config.write_text(json.dumps({"kafka": sasl.client_settings()}))
            brokers, flags = self._cluster.sasl_address, ["--config", str(config), *flags]
        if self._plan.max_lag is not None:
            flags = ["--max-lag", f"{self._plan.max_lag:g}s", *flags]
        args = [
            *("serve", CACHE_FLAG, "--brokers", brokers, "--group", self.feed.name),
            *(*_GATEWAY_FLAGS, *flags),
            *("--listen", f"127.0.0.1:{port}", "--state-dir", self._directory / f"state-{port}"),
        ]
        gateway = kind(args, self._directory / f"gateway-{port}.log")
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
            with suppress(KafkaException):
                topics = self.feed.admin.list_topics(timeout=DEADLINE).topics.values()
                return all(holds(p) for topic in topics for p in topic.partitions.values())
            return False

        def moved_back() -> bool:
            # Our own client drops its requests to a broker that has just left the metadata.
            with suppress(KafkaException, TimeoutError):
                self.feed.admin.elect_leaders(ElectionType.PREFERRED).result(DEADLINE)
            return everywhere(lambda p: p.leader == p.replicas[0])

        in_sync = partial(everywhere, lambda p: len(p.isrs) == self._BROKERS)
        wait_until(in_sync, "the replicas to be in sync", _KAFKA_SECONDS)
        wait_until(moved_back, "the leaders to move back", _KAFKA_SECONDS)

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
        if client.conflates:
            newest = {n for serials in client.serials.values() for n in serials[-len(SYMBOLS) :]}
            return newest.issuperset(range(written - len(SYMBOLS), written))
        rounds, rest = divmod(written, len(SYMBOLS))
        due = rounds * len(client.symbols) + len(set(SYMBOLS[:rest]) & set(client.symbols))
        return client.updates >= due

    def _snapshot_is_whole(self, member: Gateway) -> bool:
        def answer() -> object:
            stream = member.snapshot(symbols=["SPXW"])
            return None if stream.end() == grpc.StatusCode.UNAVAILABLE else stream

        rows = wait_until(answer, "a snapshot", _RECOVERY_SECONDS).all()
        return sorted(map(place, rows)) == sorted(map(place, self.chain.latest.values()))


def run(directory: Path, minutes: float, plan: Plan) -> bool:
    """Goes through every step once, and again until the time is up."""
    print(
        f"Starting three brokers and three gateways; {plan.rate} records/s, "
        f"--max-lag {plan.max_lag:g}s, seed {plan.seed}.",
        flush=True,
    )
    with ExitStack() as stack:
        soak = Soak(stack, directory, plan)
        kind = "real" if soak.chain.real else "invented"
        print(f"Snapshots are of the {kind} SPXW chain: {len(soak.chain.latest):,} contracts.")
        report, sampler = Report(), Sampler(soak.first)
        replayer = Replayer(soak.via, soak.trades, soak.chain, soak.clients[0], plan.seed)
        replayer.start()
        stack.callback(replayer.stop)
        sampler.start()
        try:
            while not report.outcomes or report.seconds < minutes * 60:
                for fault in soak.faults():
                    report.add(soak.survive(fault))
        finally:  # A run that is cut short still has these to show.
            sampler.stop()
            report.summarise_faults()
            memory_is_flat, why = judge_memory(sampler.samples, report.seconds)
            print(f"\n{describe(sampler.samples)}\n{why}", flush=True)
        replayer.stop()
        caches = [member.status().history for member in soak.members]
        soak.finish()
        trades = partial(soak.feed.read, soak.trades.topic, TRADE_PARTITIONS)
        chain = soak.feed.read(soak.chain.topic, CHAIN_PARTITIONS)
        verdicts = (
            report.conclude(trades(), soak.clients),
            replayer.conclude(itertools.chain(trades(), chain)),
            judge_caches(caches),
            memory_is_flat,
        )
        return all(verdicts)
