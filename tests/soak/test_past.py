"""The model of the past accepts what the contract allows, and nothing else."""

from types import SimpleNamespace

import pytest

from tests.soak.past import Answer, Past

# A record's name is its partition's letter and its offset. Each has a Kafka time and a key.
PARTITIONS = {"a": ("bars", 1), "b": ("ticks", 0), "c": ("ticks", 1)}
RECORDS = {
    "a0": (20, "X"),
    "b0": (10, "Y"),
    "b1": (20, "Y"),
    "b2": (90, "Z"),  # Ahead of its neighbours.
    "b3": (40, "Y"),
    "b4": (15, "Y"),  # Behind them.
    "c0": (5, "W"),
    "c1": (20, "W"),
    "c3": (30, "W"),  # After a transaction's marker.
    "c4": (50, "W"),
}


def place(name):
    return PARTITIONS[name[0]], int(name[1:])


def message(name):
    ((topic, partition), offset), (time, key) = place(name), RECORDS[name]
    parts = {"topic": topic, "partition": partition, "offset": offset}
    parts |= {"timestamp": (1, time), "key": key.encode()}
    return SimpleNamespace(**{name: lambda part=part: part for name, part in parts.items()})


def fault(got, symbols="WXY", unread="", **request):
    """`unread` names the first record of each partition that came after the request was made."""
    readable = dict.fromkeys(PARTITIONS.values(), 9) | dict(map(place, unread.split()))
    answer = Answer(list(symbols), readable, **request)
    answer.add(map(place, got.split()))
    return Past(map(message, RECORDS)).fault_in(answer)


WINDOW = {"window": (10, 50)}


@pytest.mark.parametrize(
    "got, request_",
    [
        ("b0 a0 b1 c1 c3 b3 b4", WINDOW),
        ("a0", {**WINDOW, "symbols": "X"}),
        ("b0 a0 b1 c1 c3", {**WINDOW, "unread": "b3"}),
        ("b0 a0 b1 c1 b3 b4 c3", {**WINDOW, "unread": "c3"}),
        ("c1 b1 a0", {"at": 25}),
        ("a0 b1 c3", {"at": 45}),
        ("a0 b1 c1", {"at": 45}),  # The marker may have been the first of that time.
        ("c0 b0 a0 b1 c1", {"at": 25, "depth": 2}),
        ("b3 b4", {"depth": 2, "symbols": "Y"}),
        ("b1 b3", {"depth": 2, "symbols": "Y", "unread": "b4"}),
    ],
)
def test_a_right_answer_passes(got, request_):
    assert fault(got, **request_) == ""


@pytest.mark.parametrize(
    "got, request_",
    [
        ("b0 a0 b1 c1 c3 b3", WINDOW),  # Lost.
        ("b0 a0 b1 b1 c1 c3 b3 b4", WINDOW),  # Repeated.
        ("b0 b1 a0 c1 c3 b3 b4", WINDOW),  # A tie between topics.
        ("b0 a0 c1 b1 c3 b3 b4", WINDOW),  # A tie between partitions.
        ("b0 b4 a0 b1 c1 c3 b3", WINDOW),  # Sorted, not merged.
        ("c0 b0 a0 b1 c1 c3 b3 b4", WINDOW),  # Before the start.
        ("b0 a0 b1 c1 c3 b3 b4 c4", WINDOW),  # At the end.
        ("a0 b0", {**WINDOW, "symbols": "X"}),
        ("b0 a0 b1 c1 c3 b4", {**WINDOW, "unread": "b3"}),
        ("b0 a0 b1 c1 c3 b4 b3", {**WINDOW, "unread": "b3"}),
        ("", WINDOW),
        ("a0 b0 c1", {"at": 25}),  # Stale.
        ("a0 b3 c3", {"at": 45}),  # Past the cut.
        ("b1 c1", {"at": 25}),
        ("b0 b1 a0 c0 c1", {"at": 25, "depth": 2}),
        ("b1 b3", {"depth": 2, "symbols": "Y"}),
        ("b1 b3 b4", {"depth": 2, "symbols": "Y"}),
    ],
)
def test_a_wrong_answer_is_named(got, request_):
    assert "was due" in fault(got, **request_)
