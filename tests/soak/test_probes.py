"""The probes refuse any sequence of a symbol's trades that does not add up."""

import pytest

from tests.soak.load import SYMBOLS
from tests.soak.probes import Sequences


def follow(exact, nth, skipped):
    """The first symbol's fifth trade, and then its nth."""
    sequences = Sequences(exact)
    sequences.add(SYMBOLS[0], 5 * len(SYMBOLS), 0)
    sequences.add(SYMBOLS[0], nth * len(SYMBOLS), skipped)
    return sequences


@pytest.mark.parametrize("exact, nth, skipped", [(True, 6, 0), (True, 8, 2), (False, 8, 1)])
def test_what_adds_up_passes(exact, nth, skipped):
    assert follow(exact, nth, skipped).skipped == skipped


@pytest.mark.parametrize(
    "exact, nth, skipped", [(True, 7, 0), (True, 8, 1), (False, 8, 3), (False, 5, 0), (False, 4, 0)]
)
def test_a_loss_a_repeat_or_a_wrong_count_fails(exact, nth, skipped):
    with pytest.raises(AssertionError, match="followed"):
        follow(exact, nth, skipped)
