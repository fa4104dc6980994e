"""What of a stream's waiting batches goes into its next frame."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tickgate import _columns, _time_order
from tickgate._cursor import Cursor
from tickgate._frames import FrameBuilder
from tickgate._inbox import Batch
from tickgate._playback import Playback
from tickgate.v1 import market_data_pb2 as pb


class Portion:
    """The batches that are due whole, and the rows that are due of the next, in stream order.

    Nothing counts as read until the caller has finished `whole` and called `finish_part`.
    """

    def __init__(self, batches: Sequence[Batch], playback: Playback) -> None:
        self.builder = FrameBuilder()
        self.whole: list[Batch] = []
        self._part: tuple[Batch, int] | None = None
        for batch in batches:
            if batch.columns and playback.paces(batch):
                table = _as_one(batch).wire_table()
                count = playback.due_rows(_time_order.kafka_times(table), batch)
                if count < len(table):
                    self._part = (batch, count) if count else None
                    break
            self.whole.append(batch)
        with_rows = [batch for batch in self.whole if batch.columns]
        if playback.active:
            for batch in with_rows:
                self._add_rows(batch, None)
            if self._part is not None:
                self._add_rows(*self._part)
            return
        for (by_time, _), run in itertools.groupby(with_rows, lambda b: (b.by_time, b.snapshot)):
            self.builder.add([_joined(list(run), by_time)])

    def finish_part(self, cursor: Cursor) -> None:
        """Takes the rows that were due out of the batch that was cut, and moves past them."""
        if self._part is None:
            return
        batch, count = self._part
        rows, rest = _as_one(batch), FrameBuilder()
        table = rows.wire_table()
        rest.kinds = rows.kinds
        rest.add_table(table.slice(count))
        last = _last_of_each_partition(table.slice(0, count))
        batch.columns = [rest]
        cursor.advance(last)

    def _add_rows(self, batch: Batch, count: int | None) -> None:
        rows = _as_one(batch)
        self.builder.kinds |= rows.kinds
        self.builder.add_table(_columns.without_leftovers(rows.wire_table().slice(0, count)))


def _joined(batches: Sequence[Batch], by_time: bool) -> FrameBuilder:
    builder = FrameBuilder()
    for batch in batches:
        builder.add(batch.columns, batch.time_ns)
    if by_time:
        builder.merge_topics()
    return builder


def _as_one(batch: Batch) -> FrameBuilder:
    """Its rows in stream order. The batch keeps them so, as it may be looked at many times."""
    if not isinstance(rows := batch.columns[0], FrameBuilder):
        rows = _joined([batch], batch.by_time)
        batch.columns = [rows]
    return rows


def _last_of_each_partition(wire: pa.Table) -> list[pb.Update]:
    from_end = np.unique(_time_order.partitions(wire)[::-1], return_index=True)[1]
    place = [n for n in ("topic", "partition", "offset", "leader_epoch") if n in wire.column_names]
    return [
        pb.Update(**row) for row in wire.select(place).take(len(wire) - 1 - from_end).to_pylist()
    ]
