"""Gives wire tables the names, types and order that users see. There is no loop over rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from tickgate import _columns, _time_order
from tickgate._columns import CATEGORY, TIME, pc
from tickgate._selection import TimeOrder
from tickgate._transport import Gateways
from tickgate._view import Layout
from tickgate.v1 import market_data_pb2 as pb

Order = TimeOrder | Literal["row"] | None

_BODIES: dict[int, Any] = {
    pb.KIND_TBBO: pb.Tbbo,
    pb.KIND_BAR: pb.Bar,
    pb.KIND_IMBALANCE: pb.Imbalance,
    pb.KIND_OPTION: pb.Option,
}
_ENUM_PREFIXES = {"side": "SIDE_", "put_or_call": "PUT_OR_CALL_"}
_SOURCE = {"kafka_time": TIME, "topic": CATEGORY, "partition": pa.int32(), "offset": pa.int64()}
# Columns that a frame has only if some row needs them, and what the other rows hold.
_RARE = {"deleted": False, "skipped": 0, "decode_error": None, "raw": None}
# Of a key with several types, the first of these keeps the plain name.
_OPEN_TYPES: dict[int, str] = {
    pb.COLUMN_TYPE_INT64: "int",
    pb.COLUMN_TYPE_DOUBLE: "double",
    pb.COLUMN_TYPE_BOOL: "bool",
    pb.COLUMN_TYPE_STRING: "string",
    pb.COLUMN_TYPE_JSON: "json",
}
_EVERY_COLUMN = Layout()
_UTC = pd.DatetimeTZDtype("ns", "UTC")
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


class FrameBuilder:
    def __init__(self) -> None:
        self.rows = self.pieces = 0
        self.kinds: set[int] = set()
        self._tables: list[pa.Table] = []
        self._run: _columns.Run | None = None
        self._names: set[str] = set()
        self._present_ns = 0

    def add(self, pieces: Iterable[pb.Columns | FrameBuilder], time_ns: int = 0) -> None:
        """`time_ns` is that of their response, by which a time in the future is told."""
        self._present_ns = max(self._present_ns, time_ns)
        for piece in pieces:
            if isinstance(piece, FrameBuilder):
                self.kinds |= piece.kinds
                self.add_table(piece.wire_table())
                continue
            self.kinds.add(piece.kind)
            self.rows += piece.rows
            self.pieces += 1
            if self._run is None or not self._run.extend(piece):
                self._end_run()
                self._run = _columns.Run(piece)

    def add_table(self, table: pa.Table) -> None:
        self._end_run()
        self.rows += len(table)
        self._append(table)

    def wire_table(self) -> pa.Table:
        self._end_run()
        return _columns.concatenate(self._tables) if self._tables else pa.table({})

    def symbols(self) -> set[str]:
        table = self.wire_table()
        if "symbol" not in table.column_names:
            return set()
        return set(table["symbol"].cast(pa.string()).unique().to_pylist())

    def members(self) -> set[str]:
        """The keys of `fields` that some row has."""
        self._end_run()
        return {name.partition(":")[2] for name in self._names if name[0].isdigit()}

    def merge_topics(self) -> None:
        """Restores the order of a replay. The rows of one topic have not lost it."""
        if _has_several_topics(table := self.wire_table()):
            self._tables = [table.take(_time_order.replay_order(table, self._present_ns))]

    def conflate(self) -> None:
        table = _columns.conflated(self.wire_table().unify_dictionaries().combine_chunks())
        self._tables, self.rows = [table], len(table)

    def expect(self, gateways: Gateways, topics: Iterable[str]) -> None:
        """Asks for the topics' kinds if no row shows one, so that an empty frame has columns."""
        if not self.kinds - {pb.KIND_UNSPECIFIED}:
            self.kinds.update(gateways.kinds(topics).values())

    def build(self, arrow: bool, order: Order = None, layout: Layout = _EVERY_COLUMN) -> Any:
        wire = self.wire_table()
        table, shown = _present(wire, self.kinds, layout)
        indices = None
        if order == "row" and len(table) > 1:
            indices = _by_row(table)
        elif order and len(table) > 1:
            if order == "kafka_time" or _has_several_topics(wire):
                indices = _time_order.replay_order(wire, self._present_ns)
            if order == "ts_event":
                indices = _by_event_time(table, wire, indices)
        if layout.select:
            table = table.select(shown)
        if arrow:
            return table if indices is None else table.take(indices)
        return _to_pandas(table, indices)

    def _end_run(self) -> None:
        if self._run is not None:
            self._append(self._run.table())
            self._run = None

    def _append(self, table: pa.Table) -> None:
        self._names.update(table.column_names)
        _columns.check_width(len(self._names))
        if len(table):
            self._tables.append(table)


def _leading_columns(kinds: set[int]) -> dict[str, pa.DataType]:
    types = {"symbol": CATEGORY}
    if pb.KIND_OPTION in kinds:
        types["contract"] = pa.string()
    for kind, body in _BODIES.items():
        for field in body.DESCRIPTOR.fields if kind in kinds else ():
            if field.type == field.TYPE_DOUBLE:
                types[field.name] = pa.float64()
            elif field.type == field.TYPE_INT64:
                types[field.name] = TIME if field.name.startswith("ts_") else pa.int64()
            else:
                types[field.name] = pa.string() if field.name == "chain" else CATEGORY
    return types


_TYPED = _leading_columns(set(_BODIES))


def _present(wire: pa.Table, kinds: set[int], layout: Layout) -> tuple[pa.Table, list[str]]:
    """Every column, and the names of those that the layout shows."""
    typed: dict[str, Any] = {}
    open_fields: dict[str, dict[int, Any]] = {}
    for name, column in zip(wire.column_names, wire.columns, strict=True):
        if name[0].isdigit():
            column_type, _, key = name.partition(":")
            open_fields.setdefault(key, {})[int(column_type)] = column
        elif pa.types.is_dictionary(column.type):
            typed[name] = _columns.sorted_category(column, _ENUM_PREFIXES.get(name, ""))
        elif name != "leader_epoch":
            typed["kafka_time" if name == "kafka_time_ns" else name] = column

    def take(types: Mapping[str, pa.DataType]) -> dict[str, Any]:
        return {n: typed.pop(n) if n in typed else pa.nulls(len(wire), t) for n, t in types.items()}

    columns, trailing = take(_leading_columns(kinds)), take(_SOURCE)
    for name, default in _RARE.items():
        if (column := typed.pop(name, None)) is not None:
            trailing[name] = column if default is None else column.fill_null(default)
    if layout.rows_leave:
        left = typed.pop("left_view", pa.nulls(len(wire), pa.bool_()))
        trailing["left_view"] = left.fill_null(False)
    columns |= typed
    by_field = {name: [name] for name in columns}

    def add(key: str, name: str, column: Any) -> None:
        while name in columns or name in trailing or name in _RARE:
            name = f"fields.{name}"
        columns[name] = column
        by_field.setdefault(key, []).append(name)

    for key in sorted(open_fields):
        for name, column in _open_columns(key, open_fields[key]):
            add(key, name, column)
    # A column that was asked for is there even if no row has it.
    for key in layout.select:
        if key not in by_field and key != "kafka_time_ns":
            add(key, key, pa.nulls(len(wire), _TYPED.get(key, pa.float64())))
    of_options = pb.KIND_OPTION in kinds or "contract" in wire.column_names
    shown = ["symbol", "contract"] if of_options else ["symbol"]
    shown += [name for key in layout.select for name in by_field.get(key, ())]
    return pa.table(columns | trailing), [*dict.fromkeys(shown), *trailing]


def _open_columns(key: str, by_type: dict[int, Any]) -> list[tuple[str, Any]]:
    integers, doubles = by_type.get(pb.COLUMN_TYPE_INT64), by_type.get(pb.COLUMN_TYPE_DOUBLE)
    if integers is not None and doubles is not None:
        bounds = pc.min_max(integers).as_py()
        if max(abs(bounds["min"]), abs(bounds["max"])) <= 2**53:
            by_type[pb.COLUMN_TYPE_DOUBLE] = pc.coalesce(doubles, integers.cast(pa.float64()))
            del by_type[pb.COLUMN_TYPE_INT64]
    present = [(suffix, by_type[kind]) for kind, suffix in _OPEN_TYPES.items() if kind in by_type]
    return [(f"{key}.{suffix}" if i else key, column) for i, (suffix, column) in enumerate(present)]


def _has_several_topics(wire: pa.Table) -> bool:
    chunks = wire["topic"].chunks if len(wire) else []
    return len({topic for chunk in chunks for topic in chunk.dictionary.to_pylist()}) > 1


def _by_row(table: pa.Table) -> Any:
    """The records of a row keep the order of the stream."""
    keys = {name: table[name].combine_chunks().indices for name in ("topic", "symbol")}
    if "contract" in table.column_names and table["contract"].type == pa.string():
        keys["contract"] = table["contract"]
    ascending = [(name, "ascending") for name in keys]
    return pc.sort_indices(pa.table(keys), ascending).to_numpy().astype(np.intp)


def _by_event_time(table: pa.Table, wire: pa.Table, ties: Any) -> Any:
    """None if the rows are in order already. Equal times go as in `ties`, or else as they came."""
    times = table["kafka_time"]
    if "ts_event" in table.column_names and table["ts_event"].type == TIME:
        events = table["ts_event"]
        times = pc.coalesce(events, times) if events.null_count else events
    values = times.cast(pa.int64()).to_numpy()
    if "left_view" in wire.column_names:
        values = _keeping_left_rows_in_turn(values, wire)
    if ties is not None:
        return ties[np.argsort(values[ties], kind="stable")]
    return None if (values[1:] >= values[:-1]).all() else np.argsort(values, kind="stable")


def _keeping_left_rows_in_turn(times: Any, wire: pa.Table) -> Any:
    """A left_view has only a Kafka time, which must not take it past another update of its row."""
    left = _columns.is_set(wire, "left_view")
    rows = _columns.row_numbers(wire, ["topic", "partition"])
    others = pd.Series(times, dtype="Int64").mask(left).groupby(rows)
    limits = np.iinfo(np.int64)
    earliest = others.ffill().to_numpy(np.int64, na_value=limits.min)
    latest = others.bfill().to_numpy(np.int64, na_value=limits.max)
    return np.maximum(np.minimum(times, latest), earliest)


def _to_pandas(table: pa.Table, indices: Any) -> pd.DataFrame:
    """Each column gets writable memory of its own, and little else is allocated: page faults cost
    more than the copying does.
    """
    scratch = np.empty(len(table), np.int64)

    def gather(column: pa.ChunkedArray, dtype: str) -> Any:
        chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks]
        if indices is None or column.null_count == len(column):
            return np.concatenate(chunks or [np.empty(0, dtype)])
        joined = np.concatenate(chunks, out=scratch.view(dtype)[: len(column)])
        return joined.take(indices, mode="clip")

    def convert(column: pa.ChunkedArray) -> Any:
        if column.type == TIME:
            return pd.DatetimeIndex(gather(column, "M8[ns]").view("i8"), dtype=_UTC, copy=False)
        if column.type == pa.float64():
            return gather(column, "f8")
        if pa.types.is_integer(column.type) and not column.null_count:
            return gather(column, f"i{column.type.bit_width // 8}")
        # As floats, large integers would lose digits.
        array = column.to_pandas(types_mapper=_NULLABLE.get if column.null_count else None).array
        return array.copy() if indices is None else array.take(indices)

    series = (pd.Series(convert(column), copy=False) for column in table.columns)
    return pd.DataFrame(dict(zip(table.column_names, series, strict=True)), copy=False)
