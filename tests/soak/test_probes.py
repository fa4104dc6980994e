"""The probes refuse any sequence of a symbol's trades that does not add up, or leaves its view."""

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.soak.load import SYMBOLS
from tests.soak.probes import VIEWS, Sequences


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


@pytest.mark.parametrize("name", VIEWS)
def test_an_unfiltered_stream_fails_each_view(name):
    whole = pb.Tbbo(price=1, size=1, side=pb.SIDE_BUY, bid_px=1, ask_px=1)
    with pytest.raises(AssertionError, match="view"):
        VIEWS[name].check(pb.Update(symbol=symbol, tbbo=whole) for symbol in SYMBOLS)


def test_a_view_tells_which_symbols_are_still_to_come():
    updates = [pb.Update(symbol=symbol, tbbo={"size": 0}) for symbol in SYMBOLS[1:]]
    assert VIEWS["select"].check(updates) == {SYMBOLS[0]}
