"""A deployment in one folder, and what is asked of it both when it is saved and when it is opened.

Checkpoints and cursors name Kafka's topic ids, which a client cannot choose. So the broker's own
data folder is saved with them.
"""

import shutil
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict
from tickgate.v1 import market_data_pb2 as pb

from tests.support import Authority, Gateway, wait_until
from tests.support.tally import place
from tools.kafka import Cluster, free_port

SAVED = Path(__file__).with_name("saved")
ARCHIVE = "disks.tar.gz"
# Kafka's data, with the state topic; a lone gateway's state folder; a member's.
DISKS = "broker-1/data", "lone", "member"
# Clients' names. One that has no token is known by its certificate.
OPERATOR, CERTIFIED = "operator", "risk.example.com"


class Site:
    """A running broker, and gateways that use the files in `folder`. `stack` stops them all."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self.folder = folder
        self.kafka = stack.enter_context(Cluster(folder))
        self._stack = stack
        self._authority = Authority(folder)
        self._authority.issue("gateway")

    @classmethod
    def unpack(cls, stack: ExitStack, saved: Path, folder: Path) -> "Site":
        shutil.copytree(saved, folder, dirs_exist_ok=True)
        with tarfile.open(saved / ARCHIVE) as archive:
            archive.extractall(folder, filter="data")
        return cls(stack, folder)

    def lone(self, state: str = "lone") -> Gateway:
        return self._serve(state, "--state-dir", self.folder / state)

    def member(self, token: str) -> Gateway:
        """The only member of a group, set up by gateway.yaml but for its addresses."""
        address = f"127.0.0.1:{free_port()}"
        flags = "--config", "gateway.yaml", "--listen", address, "--advertise", address
        member = self._serve("member", *flags)
        member.credentials, member.token = self._credentials("anyone"), token
        return member

    @contextmanager
    def calling(self, member: Gateway, name: str, token: str | None) -> Iterator[Gateway]:
        """`member` as another client sees it."""
        with closing(Gateway([], self.folder / "unused.log")) as view:
            view.address = member.address
            view.credentials, view.token = self._credentials(name), token
            yield view

    def _serve(self, name: str, *flags: object) -> Gateway:
        args = "serve", "--brokers", self.kafka.address, *flags
        gateway = self._stack.enter_context(closing(Gateway(args, self.folder / f"{name}.log")))
        with chdir(self.folder):
            return gateway.start()

    def _credentials(self, name: str) -> grpc.ChannelCredentials:
        own = self._authority.issue(name)
        return grpc.ssl_channel_credentials(*(f.read_bytes() for f in (own.ca, own.key, own.cert)))


def places(records: Any) -> list[str]:
    return ["{}/{}@{}".format(*at) for at in sorted(map(place, records))]


def rows(gateway: Gateway, format: pb.Format) -> list[dict[str, Any]]:
    """Every field of every row, and last what the gateway says of their completeness."""
    snapshot = gateway.snapshot(all_symbols=True, format=format)
    found = sorted(snapshot.all(), key=place)
    end = snapshot.notice("SNAPSHOT_END")
    completeness = {"complete_since_ns": end.complete_since_ns, "rows_evicted": end.rows_evicted}
    return [*(MessageToDict(row, preserving_proto_field_name=True) for row in found), completeness]


def rights(caller: Gateway) -> dict[str, object]:
    """What a client can see and do."""
    snapshot = caller.snapshot(all_symbols=True)
    if (code := snapshot.end()) != grpc.StatusCode.OK:
        return {"refused": code.name}

    def answered():
        stream = caller.open(all_symbols=True)
        return stream.until(lambda: stream.responses or stream.code, "an answer")

    # A call counts against a quota until a moment after its client has seen it end.
    one = wait_until(lambda: (stream := answered()).responses and stream, "a first stream")
    with closing(one), closing(answered()) as two:
        pass
    return {
        "rows": sorted({f"{row.topic} {row.symbol}" for row in snapshot.updates}),
        "second stream": two.code.name if two.code else "OK",
        "sees members": bool(caller.status().group.members),
    }
