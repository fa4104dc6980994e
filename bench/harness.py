"""What a benchmark is handed: a broker, and ways to start things that are stopped for it."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from bench import peers
from bench.processes import Gateway, Load, Receivers, Report, Tool
from tests.support import Feed, wait_until

SYMBOLS = 10_000
CONTRACTS = 12_762
PARTITIONS = 10
LINGER_MS = 5
COMPRESSION = "lz4"
WARM_UP_SECONDS = 1
_TOPICS = {"tbbo": "equity.tbbo", "snaps_1s": "options.snaps_1s"}
_QUICK_SHARE = 25


class Bench:
    """All that it starts or creates belongs to the innermost `scope`."""

    def __init__(
        self, brokers: str, folder: Path, runs: int, quick: bool, gateway_flags: Sequence[str] = ()
    ) -> None:
        self.brokers = brokers
        self.runs = runs
        self.quick = quick
        self._folder = folder
        self._gateway_flags = gateway_flags
        self._scopes: list[tuple[ExitStack, Feed]] = []
        self._numbers = itertools.count()

    def scaled(self, amount: int) -> int:
        """A rate or a count, made small for --quick."""
        return max(amount // _QUICK_SHARE, 1) if self.quick else amount

    def seconds(self, seconds: int) -> int:
        return 1 if self.quick else seconds

    @contextmanager
    def scope(self) -> Iterator[None]:
        with ExitStack() as stack:
            feed = Feed(self.brokers)
            stack.callback(feed.close)
            self._scopes.append((stack, feed))
            stack.callback(self._scopes.pop)
            yield

    @property
    def feed(self) -> Feed:
        """The scope's topics. It deletes those that have its name in theirs."""
        return self._scopes[-1][1]

    def path(self, name: str) -> Path:
        """A new path in a folder that lasts as long as the runner."""
        return self._folder / f"{next(self._numbers)}-{name}"

    def topic(self, name: str = "tbbo", partitions: int = PARTITIONS) -> str:
        return self.feed.create(_TOPICS.get(name, name), partitions)

    def gateway(
        self, topics: Sequence[str], *flags: object, ready: bool = True, program: Path | None = None
    ) -> Gateway:
        command = ["serve", "--brokers", self.brokers, "--topics", ",".join(topics)]
        gateway = Gateway([*command, *flags, *self._gateway_flags], self.path("gateway.log"))
        self._scopes[-1][0].callback(gateway.close)
        gateway.program = program
        gateway.start(ready)
        return gateway

    def load(
        self,
        topic: str,
        *,
        chain: bool = False,
        symbols: int = SYMBOLS,
        contracts: int = CONTRACTS,
        linger_ms: int = LINGER_MS,
    ) -> Load:
        """The topic's only producer."""
        to = {"brokers": self.brokers, "topic": topic, "compression": COMPRESSION}
        feed: dict[str, object] = {"chain": chain, "symbols": symbols, "contracts": contracts}
        return self._load(feed, {**to, "linger_ms": linger_ms})

    def clients(
        self, load: Load, *gateways: Gateway, light: bool = False, **arguments: object
    ) -> Receivers:
        """Clients of the load's next records, connected to the gateways if any are given.

        bench/tools/grpc_clients.cc, light_clients.cc and selection.h list the arguments.
        """
        clients = self._receivers("light_clients" if light else "grpc_clients", load, arguments)
        if gateways:
            clients.ask("connect", ",".join(gateway.address for gateway in gateways))
        return clients

    def bare_consumer(self, load: Load, started: bool = True) -> Receivers:
        """It reads the load's topic from the beginning, once it is told `start`."""
        consumer = self._receivers("bare_consumer", load, {"brokers": self.brokers, "first": 0})
        if started:
            consumer.ask("start")
        return consumer

    def nats_server(self) -> peers.Server:
        return self._scopes[-1][0].enter_context(peers.nats(self.path("nats.log")))

    def centrifugo(self, topic: str) -> peers.Server:
        """Returns once it has been assigned the topic's partitions."""
        group = self.feed.name
        starting = peers.centrifugo(self.brokers, topic, group, self.path("centrifugo.log"))
        server = self._scopes[-1][0].enter_context(starting)

        def has_joined() -> bool:
            asked = self.feed.admin.describe_consumer_groups([group])[group]
            members = [] if asked.exception() else asked.result().members
            return any(member.assignment.topic_partitions for member in members)

        wait_until(has_joined, "Centrifugo to join its consumer group")
        return server

    def stock_load(self, symbols: int, **to: object) -> Load:
        """The producer of bench/stock/load.go. Only `stock_clients` can check its records."""
        return self._load(
            {"symbols": symbols}, {**to, "linger_ms": LINGER_MS}, peers.built("stock")
        )

    def stock_clients(
        self, load: Load, system: str, address: str, **arguments: object
    ) -> Receivers:
        """Clients of a load that has not begun. bench/stock/clients.go lists the arguments."""
        arguments |= {"system": system, "address": address}
        return self._receivers("clients", load, arguments, peers.built("stock"))

    def stock_tool(self, name: str, **arguments: object) -> Tool:
        tool = Tool(name, arguments, self.path(name), peers.built("stock"))
        return self._scopes[-1][0].enter_context(closing(tool))

    def drive(self, load: Load, rate: int, seconds: int, *receivers: Receivers) -> list[Report]:
        """Sends at `rate`, and waits until all of it has been received and checked."""
        load.send(self.scaled(rate), self.scaled(rate) * self.seconds(seconds))
        return [each.report(load.sent) for each in receivers]

    def warm_up(self, load: Load, rate: int, *receivers: Receivers) -> None:
        load.fill(1)  # A new producer's first record waits for its producer id.
        self.drive(load, rate, WARM_UP_SECONDS, *receivers)

    def _load(
        self, feed: dict[str, object], to: dict[str, object], program: Path | None = None
    ) -> Load:
        load = Load(feed, to, self.path("load.log"), program)
        self._scopes[-1][0].callback(load.close)
        return load

    def _receivers(
        self, name: str, load: Load, arguments: dict[str, object], program: Path | None = None
    ) -> Receivers:
        arguments = {**load.feed, "first": load.sent, **arguments}
        tool = Receivers(name, arguments, self.path(name), program)
        self._scopes[-1][0].callback(tool.close)
        return tool
