"""Adds saved/VERSION: what a release stores, and its own answers when it opens that again.

`./dev compat --save` runs this with the release's binary and Python package.
"""

import base64
import json
import shutil
import sys
import tarfile
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import tickgate
from tickgate.v1 import market_data_pb2 as pb

from tests.compat.deployment import (
    ARCHIVE,
    CERTIFIED,
    DISKS,
    OPERATOR,
    SAVED,
    Site,
    places,
    rights,
    rows,
)
from tests.support import Feed, Gateway, Record, option, run_tickgate, trade

# Beyond every look-back, so that a gateway can have these rows only from a checkpoint.
_THEN = 1_700_000_000
_STOCKS = ["AAPL", "AMD", "BRK.B", "MSFT", "NVDA", "ÖMV"]
_CALLERS = {
    OPERATOR: ["--operator"],
    "desk": ["--topics", "market_data.saved.equity.*", "--symbols", "MSFT,SPXW", "--prefix", "A"],
    "quota": ["--symbol", "SPXW", "--max-streams", "1"],
    "revoked": [],
    "members": ["--member"],
    CERTIFIED: ["--certificate", CERTIFIED, "--symbols", "NVDA"],
}


class Market:
    """Writes the feed in three parts, a minute apart in Kafka's time."""

    def __init__(self, brokers: str) -> None:
        self._feed = Feed(brokers)
        self._feed.name = "saved"
        self.stocks = self._feed.create("equity.tbbo", partitions=3)
        self._chains = self._feed.create("options.snaps_1s", partitions=2)

    def before_the_cursors(self) -> list[Record]:
        feed, quotes = self._feed, []
        for root in "SPXW", "XSP", "GONE":
            quotes += [(root, option(root, "2099-01-16", side, 6800.5, iv=0.2)) for side in "CP"]
        return [
            *feed.trades(self.stocks, [*_STOCKS, "DELISTED"], each=2, time=_THEN),
            *feed.trades(self.stocks, ["MOVED"], partition=0, time=_THEN),
            *feed.send_all(self._chains, quotes, time=_THEN),
        ]

    def after_the_cursors(self, gateways: list[Gateway]) -> list[Record]:
        feed, when = self._feed, _THEN + 60
        marks = feed.create("signals.marks", partitions=1)
        for gateway in gateways:  # One that found the topic only later would apply its look-back.
            gateway.subscribe(topics=[marks], all_symbols=True).close()
        mark = {"mark": 1_234_500, "ts_event": "2023-11-14 17:14:20", "model": "v2"}
        return [
            *feed.trades(self.stocks, _STOCKS[:3], time=when),
            feed.send(self.stocks, "DELISTED", None, time=when),
            # The row on partition 0 stays hidden only as long as this tombstone is restored.
            feed.send(self.stocks, "MOVED", None, partition=1, time=when),
            feed.send(self._chains, "GONE", None, time=when),
            feed.send(self._chains, "SPXW", option("SPXW", "2099-02-20", "C", 7000), time=when),
            feed.send(marks, "AAPL", mark, time=when),
        ]

    def after_the_checkpoints(self) -> list[Record]:
        return [self._feed.send(self.stocks, "TSLA", trade("TSLA"), time=_THEN + 120)]


def make_tokens(folder: Path) -> dict[str, str | None]:
    def token(name: str, *flags: str) -> str | None:
        done = run_tickgate("token", "--tokens", folder / "tokens.yaml", "--name", name, *flags)
        assert done.returncode == 0, done.stderr
        return None if "--certificate" in flags else done.stdout.strip()

    tokens = {name: token(name, *flags) for name, flags in _CALLERS.items()}
    token("revoked", "--revoke")
    (folder / "peer.token").write_text(f"{tokens.pop('members')}\n")
    return tokens


def take_cursors(gateway: Gateway, topic: str) -> list[dict[str, Any]]:
    """Each has the topics to resume it with, where none means all, and one of the two forms."""

    def wire(cursor: pb.Cursor) -> str:
        return base64.b64encode(cursor.SerializeToString()).decode()

    cursors = []
    with tickgate.connect(gateway.address) as md:
        for topics in [topic], []:
            with closing(gateway.subscribe(topics=topics, all_symbols=True)) as stream:
                cursors.append({"topics": topics, "protobuf": wire(stream.cursor)})
            snapshot = md.snapshot(topics or None, all_symbols=True)
            cursors.append({"topics": topics, "python": snapshot.attrs["cursor"]})
        history = md.history(topic, all_symbols=True, start=_THEN)
        cursors.append({"topics": [topic], "python": history.attrs["cursor"]})
    return cursors


def run_site(folder: Path, tokens: dict[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """Fills the disks. Returns the cursors, and where the rows are that a snapshot must have."""
    with ExitStack() as stack:
        site = Site(stack, folder)
        market = Market(site.kafka.address)
        lone, member = gateways = [site.lone(), site.member(tokens[OPERATOR])]
        early = market.before_the_cursors()
        for gateway in gateways:
            gateway.wait_for(early)
        cursors = take_cursors(lone, market.stocks)
        lone.restart()  # Its first checkpoint is then in a table file, and the second on top of it.
        later = market.after_the_cursors(gateways)
        for gateway in gateways:
            gateway.wait_for(later)
        saved_rows = member.snapshot(all_symbols=True).all()
        for gateway in gateways:
            gateway.stop()
        unsaved = market.after_the_checkpoints()
        site.kafka.stop()
    for cursor in cursors:
        topics = cursor["topics"]
        cursor["then"] = places(r for r in later + unsaved if not topics or r.topic in topics)
    return cursors, places([*saved_rows, *unsaved])


def pack(folder: Path, archive: Path) -> None:
    def tidy(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        is_diagnostic = Path(entry.name).name.startswith("LOG")
        return None if is_diagnostic else entry.replace(uname="", gname="", deep=False)

    with tarfile.open(archive, "w:gz") as out:
        for disk in DISKS:
            out.add(folder / disk, disk, filter=tidy)


def ask_again(saved: Path, folder: Path, tokens: dict[str, Any], due: list[str]) -> dict[str, Any]:
    with ExitStack() as stack:
        site = Site.unpack(stack, saved, folder)
        lone, member = site.lone(), site.member(tokens[OPERATOR])
        for gateway in lone, member:
            found = places(gateway.snapshot(all_symbols=True).all())
            assert found == due, f"{gateway.args} restored {found}, not {due}"
        callers = {}
        for name, token in tokens.items():
            with site.calling(member, name, token) as caller:
                callers[name] = {"token": token, "rights": rights(caller)}
        return {
            "lone": rows(lone, pb.FORMAT_RAW),
            "member": rows(member, pb.FORMAT_TYPED),
            "callers": callers,
        }


def main() -> None:
    target = SAVED / run_tickgate("--version").stdout.split()[-1]
    if target.exists():
        sys.exit(f"{target} exists. What a release has saved must go on opening, so it stays.")
    scratch = tempfile.mkdtemp(prefix="tickgate-save-")
    print(f"Working in {scratch}, which is kept if this fails.", flush=True)
    saved, first, second = (Path(scratch, name) for name in ("saved", "first", "second"))
    saved.mkdir()
    shutil.copy(Path(__file__).with_name("gateway.yaml"), saved)
    tokens = make_tokens(saved)
    shutil.copytree(saved, first)
    cursors, due = run_site(first, tokens)
    pack(first, saved / ARCHIVE)
    answers = ask_again(saved, second, tokens, due)
    for name, content in ("cursors.json", cursors), ("answers.json", answers):
        (saved / name).write_text(json.dumps(content, indent=1, sort_keys=True) + "\n")
    shutil.copytree(saved, target)
    shutil.rmtree(scratch)
    print(f"Saved {target}")


if __name__ == "__main__":
    main()
