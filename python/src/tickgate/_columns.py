"""From the gateway's Columns to Arrow, and operations on whole columns.

A *wire table* has a column per Column, named as on the wire. An open field is named "TYPE:key",
so that it never meets a typed field, nor its own values of another type. On a topic without typed
fields, the open fields ts_event and ts_recv also fill the typed columns of those names.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute

from tickgate import errors
from tickgate._member_times import to_times
from tickgate.v1 import market_data_pb2 as pb

# Its functions are made at import, where a type checker cannot see them.
pc: Any = pyarrow.compute

# A frame is dense, so a feed that invents keys could otherwise take any amount of memory.
MAX_COLUMNS = 5000
# A run holds on to its responses.
_RUN_ROWS = 20_000

CATEGORY = pa.dictionary(pa.int32(), pa.string())
TIME = pa.timestamp("ns", "UTC")
_TYPES = {
    pb.COLUMN_TYPE_INT32: pa.int32(),
    pb.COLUMN_TYPE_INT64: pa.int64(),
    pb.COLUMN_TYPE_DOUBLE: pa.float64(),
    pb.COLUMN_TYPE_BOOL: pa.bool_(),
    pb.COLUMN_TYPE_TIMESTAMP: TIME,
    pb.COLUMN_TYPE_STRING: pa.string(),
    pb.COLUMN_TYPE_DICTIONARY: pa.int32(),
    pb.COLUMN_TYPE_BINARY: pa.binary(),
    pb.COLUMN_TYPE_JSON: pa.string(),
}
_TIME_MEMBERS = ("ts_event", "ts_recv")
_TIME_FORMS = (pb.COLUMN_TYPE_INT64, pb.COLUMN_TYPE_DOUBLE, pb.COLUMN_TYPE_STRING)


class Run:
    """Consecutive Columns of one shape, which become one wire table.

    Making Arrow arrays costs more than joining bytes, so the common case, full columns of fixed
    width, is joined first. Any other Columns is a run by itself.
    """

    def __init__(self, piece: pb.Columns) -> None:
        self.rows = piece.rows
        self._shape = _shape(piece)
        self._pieces = [piece]

    def extend(self, piece: pb.Columns) -> bool:
        """False if the piece must begin another run."""
        if self.rows >= _RUN_ROWS or self._shape is None or self._shape != _shape(piece):
            return False
        self.rows += piece.rows
        self._pieces.append(piece)
        return True

    def table(self) -> pa.Table:
        arrays = {"topic": _category(np.zeros(self.rows, np.int32), [self._pieces[0].topic])}
        for parts in zip(*(piece.columns for piece in self._pieces), strict=True):
            first = parts[0]
            name = f"{first.type}:{first.name}" if first.open_field else first.name
            arrays[name] = self._array(parts)
        if self._pieces[0].kind == pb.KIND_FIELDS:
            arrays |= _member_times(arrays)
        return pa.Table.from_arrays(list(arrays.values()), list(arrays))

    def _array(self, parts: Sequence[pb.Column]) -> pa.Array:
        first = parts[0]
        if first.type not in _TYPES:
            raise errors.Error(f"column {first.name!r} has a new type: upgrade this package")
        validity, offsets = first.validity, first.offsets
        data = b"".join([part.data for part in parts])
        buffers = [pa.py_buffer(validity) if validity else None, pa.py_buffer(data)]
        if offsets:
            buffers.insert(1, pa.py_buffer(offsets))
        array = pa.Array.from_buffers(_TYPES[first.type], self.rows, buffers)
        if first.type != pb.COLUMN_TYPE_DICTIONARY:
            return array
        if len(parts) == 1:
            return _category(array, first.dictionary[:])
        words: list[str] = []
        starts = []
        for part in parts:
            starts.append(len(words))
            words += part.dictionary[:]
        indices = array.to_numpy() + np.repeat(starts, [piece.rows for piece in self._pieces])
        return pa.array(words, pa.string(), from_pandas=False).dictionary_encode().take(indices)


def _member_times(arrays: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """A member that is a time in no row gets no typed column, and so keeps its name in a frame."""
    typed = {}
    for key in _TIME_MEMBERS:
        if names := [name for form in _TIME_FORMS if (name := f"{form}:{key}") in arrays]:
            times = pc.coalesce(*(to_times(arrays[n], arrays["kafka_time_ns"]) for n in names))
            if times.null_count < len(times):
                typed[key] = times.cast(TIME)
    return typed


def _shape(piece: pb.Columns) -> list[object] | None:
    shape: list[object] = [piece.topic]
    for column in piece.columns:
        if column.validity or column.offsets or column.type == pb.COLUMN_TYPE_BOOL:
            return None
        shape += column.name, column.type, column.open_field
    return shape


def _category(indices: Any, words: list[str]) -> pa.Array:
    dictionary = pa.array(words, pa.string(), from_pandas=False)
    return pa.DictionaryArray.from_arrays(indices, dictionary)


def concatenate(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default")


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise errors.LimitError(
            f"a frame may have {MAX_COLUMNS} columns, and these payloads have more member names "
            "than that; select fewer symbols, or iterate over updates"
        )


def sorted_category(column: pa.ChunkedArray, prefix: str = "") -> pa.Array:
    """One array with one sorted dictionary, whose words have lost `prefix`."""
    words = pa.concat_arrays([chunk.dictionary for chunk in column.chunks]).dictionary_encode()
    distinct = words.dictionary
    if prefix:
        distinct = pc.replace_substring(distinct, prefix, "", max_replacements=1)
    order = pc.sort_indices(distinct).to_numpy()
    ranks = np.argsort(order).astype(np.int32)[words.indices.to_numpy()]
    codes = np.zeros(len(column), np.int32)
    row = word = 0
    for chunk in column.chunks:
        if size := len(chunk.dictionary):
            indices = chunk.indices.fill_null(0) if chunk.null_count else chunk.indices
            out = codes[row : row + len(chunk)]
            ranks[word : word + size].take(indices.to_numpy(), out=out, mode="clip")
        row, word = row + len(chunk), word + size
    nulls = column.is_null().to_numpy() if column.null_count else None
    return pa.DictionaryArray.from_arrays(
        pa.array(codes, mask=nulls), distinct.take(order), safe=False
    )


def latest_rows(table: pa.Table, scope: Sequence[str]) -> pa.Table:
    """The last update of each row of a wire table, where a row is `scope`, symbol and contract.

    Tombstones are kept. One without a contract supersedes all contracts of its symbol.
    """
    index = np.arange(len(table))
    symbols = np.zeros(len(table), np.int64)
    for name in (*scope, "symbol"):
        symbols = _split(symbols, table[name])
    rows, clears = symbols, is_set(table, "deleted")
    if "contract" in table.column_names:
        rows = _split(symbols, table["contract"])
        clears = clears & table["contract"].is_null().to_numpy()
    last, cleared_at = np.zeros_like(index), np.zeros_like(index)
    np.maximum.at(last, rows, index)
    np.maximum.at(cleared_at, symbols[clears], index[clears])
    return table.filter((last[rows] == index) & (index >= cleared_at[symbols]))


def conflated(table: pa.Table) -> pa.Table:
    """The last update of each row of a wire table, with the others counted in its `skipped`."""
    names = table.column_names
    rows, clears = row_numbers(table, ["topic", "partition"]), is_set(table, "deleted")
    if "contract" in names:
        clears = clears & table["contract"].is_null().to_numpy()
    # A root's tombstone clears its contracts, so a record that names none must not replace it.
    rows = 2 * rows + clears
    index = np.arange(len(table))
    last, records = np.zeros((2, 2 * len(table)), np.int64)
    np.maximum.at(last, rows, index)
    if "skipped" in names:
        np.add.at(records, rows, table["skipped"].fill_null(0).to_numpy())
        table = table.drop_columns("skipped")
    np.add.at(records, rows, 1)
    skipped = records[rows] - 1
    table = table.append_column("skipped", pa.array(skipped, mask=skipped == 0))
    return without_leftovers(table.filter(last[rows] == index))


def is_set(table: pa.Table, flag: str) -> Any:
    """Which rows have `deleted` or `left_view`."""
    if flag not in table.column_names:
        return np.zeros(len(table), bool)
    return table[flag].fill_null(False).to_numpy()


def row_numbers(table: pa.Table, scope: Sequence[str]) -> Any:
    """A number for each update's row, where a row is `scope`, symbol and contract."""
    rows = np.zeros(len(table), np.int64)
    for name in (*scope, "symbol", "contract"):
        rows = _split(rows, table[name]) if name in table.column_names else rows
    return rows


def without_leftovers(table: pa.Table) -> pa.Table:
    """Drops the columns and dictionary words that only rows since filtered out had needed."""
    kept = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count < len(column):
            encoded = column.type == CATEGORY
            kept[name] = column.cast(pa.string()).dictionary_encode() if encoded else column
    return pa.table(kept)


def _split(groups: Any, column: pa.ChunkedArray) -> Any:
    """Numbers the distinct pairs of a group and a value, from 0."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    codes = column.unify_dictionaries().combine_chunks().indices.fill_null(-1).to_numpy() + 1
    return np.unique(groups * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
