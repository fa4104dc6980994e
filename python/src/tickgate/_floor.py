"""Where some of a stream's symbols start later than the stream itself."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

from tickgate.v1 import market_data_pb2 as pb

# Next offset, leader epoch and topic id.
Position = tuple[int, int | None, str]


@dataclass(frozen=True)
class Floor:
    """The reader has had the records of these symbols that lie before these positions.

    A call has one position in each partition, but the snapshot of an added symbol has its own. The
    stream goes on from the earlier of the two, and a floor hides the overlap until it is passed.
    """

    symbols: frozenset[str]
    positions: Mapping[str, Position]
    # It is about every symbol but those.
    inverted: bool = False

    def without(self, symbols: Set[str]) -> Floor:
        named = self.symbols | symbols if self.inverted else self.symbols - symbols
        return replace(self, symbols=named)

    def after(self, reached: Mapping[str, Position]) -> Floor:
        """What is left of it for a stream that is at these positions."""
        ahead = {
            key: position
            for key, position in self.positions.items()
            if key not in reached or is_before(reached[key], position)
        }
        return replace(self, positions=ahead)

    def hides(self, update: pb.Update) -> bool:
        if (update.symbol in self.symbols) == self.inverted:
            return False
        position = self.positions.get(f"{update.topic}/{update.partition}")
        return position is not None and is_before((update.offset, epoch_of(update), ""), position)


def is_before(first: Position, second: Position) -> bool:
    """False too if their offsets are of different logs, after a truncation or a recreation."""
    (offset, epoch, topic_id), (other_offset, other_epoch, other_id) = first, second
    truncated = epoch is not None and other_epoch is not None and epoch > other_epoch
    recreated = topic_id and other_id and topic_id != other_id
    return offset < other_offset and not (truncated or recreated)


def epoch_of(message: pb.Update | pb.Position) -> int | None:
    return message.leader_epoch if message.HasField("leader_epoch") else None
