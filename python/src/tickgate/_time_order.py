"""The order of the gateway's replay, for rows that it has sent topic by topic."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from tickgate import _columns
from tickgate._playback import FUTURE_NS


def kafka_times(wire: pa.Table) -> Any:
    return wire["kafka_time_ns"].cast(pa.int64()).to_numpy()


def partitions(wire: pa.Table) -> Any:
    """A number for each row's partition. They ascend by topic name, and then by partition."""
    topics = _columns.sorted_category(wire["topic"]).indices.to_numpy().astype(np.int64)
    return topics << 32 | wire["partition"].to_numpy()


def replay_order(wire: pa.Table, present_ns: int) -> Any:
    """The indices that merge a non-empty wire table, in which each partition is in offset order.

    The gateway always takes the earliest of the partitions' next records. That is a stable sort by
    the running maximum of each partition's times, so any stretch of a replay can be merged alone.
    A time that lies ahead of `present_ns`, the gateway's clock, does not count; with 0, all do.
    """
    numbers = partitions(wire)
    grouped = np.argsort(numbers, kind="stable")
    times = kafka_times(wire)[grouped]
    if present_ns:
        times[times > present_ns + FUTURE_NS] = np.iinfo(np.int64).min
    edges = np.flatnonzero(np.diff(numbers[grouped])) + 1
    for first, end in itertools.pairwise([0, *edges, len(times)]):
        np.maximum.accumulate(times[first:end], out=times[first:end])
    return grouped[np.argsort(times, kind="stable")]
