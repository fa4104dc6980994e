"""The checks that other tests rely on can fail."""

import pytest

from tests.support import Metrics, Record, assert_exactly, tally


def at(*offsets, partition=0):
    return [Record("t", partition, offset, "A") for offset in offsets]


@pytest.mark.parametrize(
    ("got", "fault", "offset"),
    [
        ((0, 2), "lost", 1),
        ((0, 1, 2, 1), "repeated", 1),
        ((0, 2, 1), "out_of_order", 1),
        ((0, 1, 2, 3), "unexpected", 3),
    ],
)
def test_each_fault_is_told_apart(got, fault, offset):
    found = vars(tally(at(*got), at(0, 1, 2)))
    assert {name: places for name, places in found.items() if places} == {fault: [("t", 0, offset)]}
    with pytest.raises(AssertionError, match=fault):
        assert_exactly(at(*got), at(0, 1, 2))


def test_order_is_owed_within_a_partition_only():
    assert not tally(at(5) + at(0, partition=1) + at(6), at(5, 6) + at(0, partition=1))


def test_a_missing_metric_is_not_zero():
    metrics = Metrics('# HELP a A.\na{x="1",y="p"} 2\na{x="2",y="p"} 3e0\nb 0\n')
    assert (metrics.sum("a"), metrics.sum("a", x=2), metrics.sum("b")) == (5, 3, 0)
    assert metrics.sum("a", x=3) is None
