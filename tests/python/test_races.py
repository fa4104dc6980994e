"""Each step of the client is slowed in turn, so that its other threads overtake it there."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tickgate
from tickgate._frame_reader import FrameReader
from tickgate._inbox import Inbox, Signal
from tickgate._receiver import Receiver
from tickgate._rows import Rows
from tickgate._subscription import Subscription
from tickgate._table import Table
from tickgate._transport import Call

from tests.python.helpers import take
from tests.support import DEADLINE, wait_until

# Longer than a gateway takes to answer.
DELAY_SECONDS = 0.02
STEPS = {
    Call: "__init__ __exit__ cancel",
    FrameReader: "collect",
    Inbox: "put pop wait_for_room",
    Receiver: "still_opening settle head finish restart _stop_reading leave",
    Rows: "put",
    Signal: "notify wait",
    Subscription: "__init__ _deliver _hold _observe close resume",
    Table: "_report",
}


@pytest.fixture(scope="module")
def traded(shared_feed, gateway):
    """The topic, and the offsets of the three trades that each of two symbols has."""
    topic = shared_feed.topic("equity.tbbo")
    sent = shared_feed.trades(topic, ["RACE", "RACER"], each=3, time=1e9)
    gateway.wait_for(sent)
    return topic, [record.offset for record in sent if record.key == "RACE"]


def empty_history(md, topic, _):
    assert md.history(topic, "RACE", start="-1s").empty
    assert md.history(topic, "RACE", start="-1s", end="now").empty


def whole_history(md, topic, offsets):
    assert list(md.history(topic, "RACE", start=1e9)["offset"]) == offsets


def catch_up(md, topic, offsets):
    with md.subscribe(topic, "RACE", start=1e9) as stream:
        assert list(stream.catch_up()["offset"]) == offsets
        assert stream.state == "live"


def catch_up_while_the_cursor_is_read(md, topic, _):
    with ThreadPoolExecutor(1) as pool, md.subscribe(topic, "RACE") as stream:
        frame = pool.submit(stream.catch_up)
        while not frame.done():
            assert stream.cursor
            time.sleep(DELAY_SECONDS / 10)
        assert frame.result().empty


def resume(md, topic, offsets):
    with md.subscribe(topic, "RACE", start=1e9) as stream:
        first = take(stream, 1)
    with md.subscribe(topic, "RACE", resume=stream.cursor) as stream:
        assert [update.offset for update in first + take(stream, 2)] == offsets


def change_symbols(md, topic, offsets):
    with md.subscribe(topic, "RACER", start=1e9) as stream:
        stream.add("RACE")
        stream.remove("RACER")
        assert [update.offset for update in take(stream, 3)] == offsets


def table(md, topic, offsets):
    with md.table(topic, "RACE") as rows:
        assert rows.state == "live"
        assert list(rows.df()["offset"]) == offsets[-1:]


USES = (
    empty_history,
    whole_history,
    catch_up,
    catch_up_while_the_cursor_is_read,
    resume,
    change_symbols,
    table,
)


@pytest.mark.filterwarnings("error::tickgate.TickgateWarning")
@pytest.mark.parametrize(
    ("owner", "step"), [(owner, step) for owner, steps in STEPS.items() for step in steps.split()]
)
def test_a_slow_step_changes_no_answer(owner, step, gateway, traded, monkeypatch):
    prompt = getattr(owner, step)

    def slow(*args, **kwargs):
        time.sleep(DELAY_SECONDS)
        result = prompt(*args, **kwargs)
        time.sleep(DELAY_SECONDS)
        return result

    monkeypatch.setattr(owner, step, slow)
    # The client closes first, which ends a use that hangs.
    with ThreadPoolExecutor(len(USES)) as pool, tickgate.connect(gateway.address) as md:
        for use in [pool.submit(use, md, *traded) for use in USES]:
            use.result(DEADLINE)


def test_a_stream_that_is_wanted_again_as_it_lets_go_has_not_failed(gateway, traded, monkeypatch):
    leave = Call.__exit__

    def resume_and_leave(*args):
        subscription.resume()
        leave(*args)

    monkeypatch.setattr(Call, "__exit__", resume_and_leave)
    with tickgate.connect(gateway.address, reconnect_for=0) as md:
        stream = md.subscribe(traded[0], "RACE")
        subscription = stream._receiver.subscription
        first = subscription._call
        subscription.pause()
        wait_until(lambda: subscription.done or subscription._call not in (None, first), "a call")
        assert subscription.error is None
