"""Takes out of a batch the records that a cursor's floors hide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tickgate._floor import Floor
from tickgate._inbox import Batch


def without_overlap(batch: Batch, floors: Sequence[Floor]) -> Batch:
    """`batch` must be unread."""
    if not batch.columns:
        kept = [u for u in batch.updates if not any(floor.hides(u) for floor in floors)]
        return replace(batch, updates=kept)
    from tickgate._columns import without_leftovers
    from tickgate._frames import FrameBuilder

    rows, rest = FrameBuilder(), FrameBuilder()
    rows.add(batch.columns, batch.time_ns)
    # A builder in a batch is taken to be in stream order.
    if batch.by_time:
        rows.merge_topics()
    wire = rows.wire_table()
    if not len(wire) or not (hidden := _hidden_rows(wire, floors)).any():
        return batch
    rest.kinds = rows.kinds
    rest.add_table(without_leftovers(wire.filter(~hidden)))
    return replace(batch, columns=[rest] if rest.rows else [])


def _hidden_rows(wire: Any, floors: Sequence[Floor]) -> Any:
    """`Floor.hides` for each row of a wire table."""
    import numpy as np
    import pyarrow as pa

    from tickgate._columns import pc
    from tickgate._time_order import partitions

    def column(name: str, absent: Any) -> Any:
        if name not in wire.column_names:
            return pa.repeat(absent, len(wire))
        return wire[name].cast(pa.scalar(absent).type).fill_null(absent).combine_chunks()

    _, firsts, partition_of = np.unique(partitions(wire), return_index=True, return_inverse=True)
    places = wire.select(["topic", "partition"]).take(firsts).to_pylist()
    keys = [f"{place['topic']}/{place['partition']}" for place in places]
    symbols, offsets = column("symbol", ""), wire["offset"].to_numpy()
    epochs = column("leader_epoch", -1).to_numpy()
    hidden = np.zeros(len(wire), bool)
    for floor in floors:
        positions = [floor.positions.get(key, (0, None, "")) for key in keys]
        limits = np.array([(end, 2**31 if epoch is None else epoch) for end, epoch, _ in positions])
        ends, last_epochs = limits[partition_of].T
        named = pc.is_in(symbols, value_set=pa.array(list(floor.symbols), pa.string()))
        applies = named.to_numpy(zero_copy_only=False) != floor.inverted
        hidden |= applies & (offsets < ends) & (epochs <= last_epochs)
    return hidden
