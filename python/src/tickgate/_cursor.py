"""A stream's place in Kafka, and its form as a string."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from tickgate._floor import Floor, Position, epoch_of, is_before
from tickgate.errors import InvalidArgumentError
from tickgate.v1 import market_data_pb2 as pb

_VERSION = "tg1"
_MAX_DECODED_BYTES = 16 << 20
# Fields of pb.Cursor that the first release did not have.
_NEWER = ("position_count", "topics_as_of_ns")


@dataclass
class Cursor:
    """Not a pb.Cursor, whose arena would grow with every merge for as long as the stream lives."""

    positions: dict[str, Position] = field(default_factory=dict)
    as_of_ns: int = 0
    all_topics: bool | None = None
    # The stream's start time. It still filters after a resume, when "-2h" means another time.
    start_ns: int | None = None
    # The stream begins with a snapshot, which is still owed if there are no positions.
    snapshot: bool = False
    position_count: int = 0
    topics_as_of_ns: int = 0
    # Of the snapshot that the stream begins with.
    depth: int = 0
    # Symbols that were added with a snapshot, which is still owed.
    owed: frozenset[str] = frozenset()
    floors: tuple[Floor, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.positions or self.as_of_ns)

    def copy(self) -> Cursor:
        return replace(self, positions=dict(self.positions))

    def merge(self, later: Cursor) -> None:
        self.positions.update(later.positions)
        self.as_of_ns = later.as_of_ns or self.as_of_ns
        self.position_count = later.position_count or self.position_count
        self.topics_as_of_ns = later.topics_as_of_ns or self.topics_as_of_ns
        if later.all_topics is not None:
            self.all_topics = later.all_topics
        if self.floors or later.floors:
            # The floor that comes with a snapshot names its symbols, even if it has no positions.
            given = {s for floor in later.floors if not floor.inverted for s in floor.symbols}
            kept = [floor.without(given).after(later.positions) for floor in self.floors]
            self.floors = tuple(floor for floor in (*kept, *later.floors) if floor.positions)
            self.owed -= given

    def joining(self, snapshot: Cursor) -> Cursor:
        """What to merge once the owed snapshot, which ended with that cursor, has been read."""
        ours, theirs = self.positions, snapshot.positions
        # A gateway may not have read as far as the stream has, as after a failover.
        back = {key: at for key, at in theirs.items() if key in ours and is_before(at, ours[key])}
        others = Floor(self.owed, {key: ours[key] for key in back}, inverted=True)
        return Cursor(back, floors=(Floor(self.owed, theirs).after(ours), others))

    def advance(self, updates: Iterable[pb.Update]) -> None:
        """Moves past updates that are not part of a snapshot."""
        for update in updates:
            key = f"{update.topic}/{update.partition}"
            topic_id = self.positions[key][2] if key in self.positions else ""
            self.positions[key] = (update.offset + 1, epoch_of(update), topic_id)

    @classmethod
    def from_proto(cls, cursor: pb.Cursor) -> Cursor:
        positions = {
            k: (p.next_offset, epoch_of(p), p.topic_id) for k, p in cursor.positions.items()
        }
        all_topics = cursor.all_topics if cursor.HasField("all_topics") else None
        newer = {name: getattr(cursor, name) for name in _NEWER}
        return cls(positions, cursor.as_of_ns, all_topics, **newer)

    def to_proto(self) -> pb.Cursor:
        positions = {
            key: pb.Position(next_offset=offset, leader_epoch=epoch, topic_id=topic_id)
            for key, (offset, epoch, topic_id) in self.positions.items()
        }
        cursor = pb.Cursor(positions=positions, as_of_ns=self.as_of_ns, **self._newer())
        if self.all_topics is not None:
            cursor.all_topics = self.all_topics
        return cursor

    def encode(self) -> str:
        """Compressed JSON in URL-safe base64. zlib's checksum reveals damage."""
        # Earlier releases take exactly five items. They read the last as true or false, and ignore
        # it unless the cursor is empty, so there the newer fields leave the string open to them.
        newer = self._newer() if self else {}
        if self.snapshot and self.depth:
            newer["depth"] = self.depth
        if self.owed:
            newer["owed"] = sorted(self.owed)
        if self.floors:
            newer["floors"] = [[sorted(f.symbols), f.positions, f.inverted] for f in self.floors]
        last = {"snapshot": self.snapshot, **newer} if newer else self.snapshot
        state = [self.positions, self.as_of_ns, self.all_topics, self.start_ns, last]
        if self.owed or self.floors:
            state.append(None)  # They would ignore these too, so they must refuse the cursor.
        packed = zlib.compress(json.dumps(state, separators=(",", ":"), sort_keys=True).encode())
        return f"{_VERSION}.{base64.urlsafe_b64encode(packed).decode().rstrip('=')}"

    @classmethod
    def decode(cls, text: str) -> Cursor:
        version, _, body = str(text).strip().partition(".")
        if version != _VERSION:
            raise InvalidArgumentError(
                f'resume= takes the string from stream.cursor, which starts with "{_VERSION}."; '
                f"this one starts with {version[:12]!r}"
            )
        try:
            inflater = zlib.decompressobj()
            state = inflater.decompress(base64.urlsafe_b64decode(body + "=="), _MAX_DECODED_BYTES)
            if not inflater.eof:
                raise ValueError
            positions, as_of_ns, all_topics, start_ns, last = json.loads(state)[:5]
            named = last if isinstance(last, dict) else {"snapshot": last}
            known = {name: named[name] for name in ("snapshot", *_NEWER) if name in named}
            cursor = cls(positions, as_of_ns, all_topics, start_ns, **known)
            start_ns = None if cursor.start_ns is None else int(cursor.start_ns)
            # The message checks every type and range.
            checked = cls.from_proto(cursor.to_proto())
            depth = pb.SubscribeRequest(depth=named.get("depth", 0)).depth
            checked.owed = _symbols(named.get("owed", ()))
            checked.floors = tuple(
                Floor(_symbols(symbols), cls.from_proto(cls(at).to_proto()).positions, bool(flag))
                for symbols, at, flag in named.get("floors", ())
            )
            return replace(checked, start_ns=start_ns, snapshot=bool(cursor.snapshot), depth=depth)
        except (ValueError, TypeError, AttributeError, RecursionError, zlib.error):
            raise InvalidArgumentError("the cursor in resume= is damaged or cut short") from None

    def _newer(self) -> dict[str, Any]:
        return {name: value for name in _NEWER if (value := getattr(self, name))}


def _symbols(listed: Any) -> frozenset[str]:
    return frozenset(pb.SubscribeRequest(symbols=listed).symbols)
