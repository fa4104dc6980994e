"""Conflates what a slow reader has yet to read, where the gateway can no longer reach it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from tickgate._inbox import Batch
from tickgate.v1 import market_data_pb2 as pb


def conflate(batches: Sequence[Batch]) -> Batch:
    """One batch with the last unread update of each row, and the notices and cursors of all.

    Updates keep their order, and each that is left out is followed by a later one of its row. So
    a cursor taken part of the way through loses no row. `batches` are not changed.
    """
    unread = (batch.updates[len(batch.updates) - batch.left :] for batch in batches)
    # Copies, because an update would keep its whole response alive.
    kept = pb.SubscribeResponse()
    for update, skipped in _latest(itertools.chain.from_iterable(unread)):
        kept.updates.append(update)
        kept.updates[-1].skipped = skipped
    last = batches[-1]
    merged = Batch(kept.updates, size=kept.ByteSize(), ready_at=last.ready_at, conflated=True)
    for batch in batches:
        merged.notices += batch.notices
        merged.cursor.merge(batch.cursor)
    if pieces := [piece for batch in batches for piece in batch.columns]:
        from tickgate._frames import FrameBuilder

        builder = FrameBuilder()
        builder.add(pieces)
        builder.conflate()
        merged.columns, merged.size = [builder], builder.wire_table().nbytes
    return merged


def _latest(updates: Iterable[pb.Update]) -> Iterable[tuple[pb.Update, int]]:
    """The last update of each row, and how many it stands in for."""
    rows: dict[object, tuple[pb.Update, int]] = {}
    for update in updates:
        contract = update.contract
        # A root's tombstone clears its contracts, so a record that names none must not replace it.
        clears = update.deleted and not contract
        row = update.topic, update.partition, update.symbol, contract, clears
        earlier = rows.pop(row, None)
        rows[row] = update, update.skipped + (0 if earlier is None else earlier[1] + 1)
    return rows.values()
