"""Only an update that the gateway itself sent late counts as falsely live."""

import math

import pytest
from tickgate.v1 import market_data_pb2 as pb

from tests.soak.liveness import Liveness

# Trade 1 waited in its producer for 9 s, and Kafka has yet to acknowledge trade 3.
WRITTEN_AT, STORED_AT = [100, 101, 110, 111], [100, 110, 110, math.inf]


def response(ready_at, serials, phase=pb.PHASE_LIVE):
    updates = [pb.Update(tbbo=pb.Tbbo(size=serial)) for serial in serials]
    return pb.SubscribeResponse(updates=updates, phase=phase, time_ns=ready_at * 10**9)


@pytest.mark.parametrize(
    ("responses", "late"),
    [
        ([response(102, [0])], 0),
        ([response(104, [0])], 1),
        ([response(104, [0], pb.PHASE_REPLAY)], 0),
        ([response(111, [1, 2, 3, -1])], 0),
        # Its stamp is early, but it cannot have left before trade 2 existed, or the heartbeat had.
        ([response(100, [0, 2])], 1),
        ([response(104, []), response(100, [0])], 1),
    ],
)
def test_late_updates_are_counted(responses, late):
    liveness = Liveness(WRITTEN_AT, STORED_AT, allowed=2)
    for each in responses:
        liveness.check(each)
    assert liveness.late == late
