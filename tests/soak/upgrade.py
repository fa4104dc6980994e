"""A group of two that goes from the last release to this tree and back, a member at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from tests.soak import probes
from tests.soak.clients import Client, PackageClient, PlainClient
from tests.soak.faults import CACHE_FLAG, Fault, Plan, Soak
from tests.soak.load import SYMBOLS, TRADE_PARTITIONS
from tests.soak.report import Report
from tests.support import Gateway, assert_rows, binary, wait_until
from tests.support.group import owned
from tools import release

_QUIET_PARTITIONS = 4
_BEYOND_ANY_LOOK_BACK = 1e9


def _install(gateway: Gateway, program: Path) -> None:
    """The release has no history cache, and would refuse the flag."""
    gateway.program = program
    gateway.args = [arg for arg in gateway.args if arg != CACHE_FLAG]
    if program != release.binary():
        gateway.args.insert(1, CACHE_FLAG)


class Upgrade(Soak):
    _BROKERS = 1

    def faults(self) -> Iterator[Fault]:
        """Each build stays up while the other member changes, in both directions."""
        yield from (self.upgrade_second, self.stall_client, self.upgrade_first)
        yield from (self.revert_second, self.stall_client, self.revert_first)

    def upgrade_first(self) -> None:
        self._replace(self.members[0], binary())

    def upgrade_second(self) -> None:
        self._replace(self.members[1], binary())

    def revert_first(self) -> None:
        self._replace(self.members[0], release.binary())

    def revert_second(self) -> None:
        self._replace(self.members[1], release.binary())

    def write_quiet_rows(self) -> None:
        """Rows so old that a partition's next owner can have them only from a checkpoint."""
        self._quiet_rows = self.feed.trades(self._quiet, SYMBOLS, time=_BEYOND_ANY_LOOK_BACK)
        for member in self.members:
            share = owned(member)
            member.wait_for([r for r in self._quiet_rows if (r.topic, r.partition) in share])
        saves = {member: member.status().totals.checkpoints for member in self.members}
        wait_until(
            lambda: all(member.status().totals.checkpoints > n for member, n in saves.items()),
            "each member to save",
        )

    def check_members(self) -> None:
        """While no partition moves, each member must answer exactly for all of them."""
        with ExitStack() as stack:
            for member in self.members:
                stack.enter_context(probes.watching(member, self.trades, stable=True))
                probes.check_discovery(member, self.trades.topic)
                assert self._snapshot_is_whole(member), f"{member.address} has a wrong chain"
                quiet = member.snapshot(topics=[self._quiet], all_symbols=True)
                assert_rows(quiet.all(), self._quiet_rows)
        self._check_views()

    def _check_views(self) -> None:
        """The release ignores a view, which must never give a client more than it asked for."""
        old = [member for member in self.members if member.program == release.binary()]
        for member in self.members:
            if member in old:
                probes.check_clients_refuse_an_old_member(member, self.trades.topic)
            elif old:
                probes.check_views_fail_at_an_old_owner(member, self.trades.topic)
            else:
                probes.check_views_work(member, self.trades.topic)

    def _replace(self, member: Gateway, program: Path) -> None:
        """The other member takes over all its partitions, and then gives half of them back."""
        (other,) = (gateway for gateway in self.members if gateway is not member)
        with probes.watching(other, self.trades, stable=False):
            member.stop(seconds=10)
            self._settle([other])
            _install(member, program)
            member.start(ready=False)
            self._settle(self.members)

    def _start_members(self) -> None:
        self._quiet = self.feed.create("equity.imbalance", _QUIET_PARTITIONS)
        self._partitions += _QUIET_PARTITIONS
        for gateway in self._gateways[:2]:
            _install(gateway, release.binary())
            gateway.start(ready=False)

    def _prompt_clients(self, via: list[str]) -> list[Client]:
        """A client with one address resumes on the other build with the cursor of the first."""
        topic = self.trades.topic
        return [
            PlainClient("on first", via[:1], topic, SYMBOLS),
            PlainClient("on second", via[1:2], topic, SYMBOLS[::2]),
            PackageClient("package", [via[1], via[0]], topic, SYMBOLS),
        ]


def run(directory: Path, rate: int, seed: int, flags: Sequence[str]) -> bool:
    print(f"From {release.binary()}\nto {binary()} and back; {rate} records/s.", flush=True)
    with ExitStack() as stack:
        soak = Upgrade(stack, directory, Plan(rate, seed, flags))
        soak.write_quiet_rows()
        report = Report()
        for step in soak.faults():
            report.add(soak.survive(step))
            if step != soak.stall_client:
                soak.check_members()
        soak.finish()
        return report.conclude(soak.feed.read(soak.trades.topic, TRADE_PARTITIONS), soak.clients)
