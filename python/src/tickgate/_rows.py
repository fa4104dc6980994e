"""The latest update of each row, kept as columns."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from tickgate import _columns
from tickgate._columns import pc
from tickgate._frames import FrameBuilder
from tickgate._inbox import Batch
from tickgate._view import Layout
from tickgate.v1 import market_data_pb2 as pb

# Updates are appended, and superseded ones are dropped once either bound is passed.
_MAX_PIECES = 100
_SLACK_ROWS = 10_000
_MAX_NOTICES = 1000


class Rows:
    """A sink for a subscription in FORMAT_COLUMNS. Any thread may read it."""

    def __init__(self, select: Sequence[str]) -> None:
        self._layout = Layout(tuple(select))
        self._option_topics: list[str] = []
        self.snapshots = 0
        self.notices: deque[pb.Notice] = deque(maxlen=_MAX_NOTICES)
        self.kinds: set[int] = set()
        self._lock = threading.Lock()
        self._log = FrameBuilder()
        self._compacted_rows = 0

    def expect(self, kinds: Mapping[str, int]) -> None:
        """Takes the kind of each topic, which a table without rows of it cannot tell."""
        with self._lock:
            self.kinds.update(kinds.values())
            self._option_topics = [name for name in kinds if kinds[name] == pb.KIND_OPTION]

    def wait_for_room(self) -> bool:
        return True

    def put(self, batch: Batch) -> None:
        with self._lock:
            if batch.snapshot:
                self._log, self._compacted_rows = FrameBuilder(), 0
            self._log.add(batch.columns)
            self.kinds |= self._log.kinds
            too_long = self._log.rows > 2 * self._compacted_rows + _SLACK_ROWS
            if too_long or self._log.pieces > _MAX_PIECES:
                self._compact()
        self.notices.extend(batch.notices)
        self.snapshots += batch.snapshot

    def build(self, arrow: bool) -> Any:
        builder = FrameBuilder()
        with self._lock:
            table = self._compact()
            builder.kinds = set(self.kinds)
        if table is not None:
            # Where a key lives on two partitions, the later record wins.
            table = table.sort_by([("kafka_time_ns", "ascending"), ("partition", "ascending")])
            table = _columns.latest_rows(table, ["topic"])
            gone = _columns.is_set(table, "deleted") | _columns.is_set(table, "left_view")
            table = _named(table.filter(~gone), self._option_topics)
            kept = [name for name in table.column_names if name not in ("deleted", "skipped")]
            builder.add_table(_columns.without_leftovers(table.select(kept)))
        return builder.build(arrow, "row", self._layout)

    def _compact(self) -> pa.Table | None:
        if not self._log.rows:
            return None
        if self._log.rows > self._compacted_rows:
            table = self._log.wire_table().unify_dictionaries().combine_chunks()
            table = _columns.latest_rows(table, ["topic", "partition"])
            self._log = FrameBuilder()
            self._log.add_table(_columns.without_leftovers(table))
            self._compacted_rows = self._log.rows
        return self._log.wire_table()


def _named(table: pa.Table, option_topics: list[str]) -> pa.Table:
    """Drops what the gateway keeps no row for: records with no key, or options with no contract."""
    if "symbol" not in table.column_names:
        return table.slice(0, 0)
    keep = pc.not_equal(table["symbol"].cast(pa.string()).fill_null(""), "")
    topics = table["topic"].cast(pa.string())
    has_contract = pa.repeat(False, len(table))
    if "contract" in table.column_names:
        has_contract = table["contract"].is_valid()
        option_topics = option_topics + topics.filter(has_contract).unique().to_pylist()
    of_options = pc.is_in(topics, value_set=pa.array(option_topics, pa.string()))
    return table.filter(pc.and_(keep, pc.equal(of_options, has_contract)))
