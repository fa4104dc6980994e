"""One GetSnapshot call, as a frame."""

from __future__ import annotations

from typing import Any

from tickgate import errors
from tickgate._cursor import Cursor
from tickgate._frames import FrameBuilder, Order
from tickgate._notices import Warner, complete_since
from tickgate._subscription import Link, check_applied
from tickgate._transport import Call
from tickgate._view import Layout, add_event_time, fields_named, needs_of
from tickgate.v1 import market_data_pb2 as pb


def fetch(
    link: Link, request: pb.GetSnapshotRequest, needs: dict[str, str], order: Order, arrow: bool
) -> Any:
    """`needs` is as for `check_applied`, apart from the view."""
    gateways = link.gateways
    silence = max(gateways.timeout, link.silence)
    needs = needs | needs_of(request)
    layout, warner = Layout.of(request), Warner(fields_named(request), hold_unknown=True)
    if order == "ts_event":
        add_event_time(request)
    begun = False

    def attempt(address: str) -> tuple[FrameBuilder, list[pb.Notice], pb.Notice, Cursor]:
        nonlocal begun
        builder, cursor = FrameBuilder(), Cursor()
        notices: list[pb.Notice] = []
        with Call(gateways, address, "GetSnapshot", request, silence) as call:
            for number, response in enumerate(map(pb.GetSnapshotResponse.FromString, call)):
                if number == 0:
                    check_applied(needs, response.applied, address)
                    begun = True
                builder.add(response.columns, response.time_ns)
                notices += response.notices
                cursor.merge(Cursor.from_proto(response.cursor))
        for notice in notices:
            if notice.kind == pb.NOTICE_KIND_SNAPSHOT_END:
                return builder, notices, notice, cursor
        raise errors.UnavailableError("the snapshot ended early")

    builder, notices, end, cursor = gateways.retry(attempt, lambda: begun)
    warner.report(notices)
    warner.release_unknown(builder)
    builder.expect(gateways, request.topics)
    frame = builder.build(arrow, order, layout)
    if not arrow:
        if request.HasField("at"):
            # Only a stream that has a start is replayed in time order.
            cursor.start_ns = request.at.ToNanoseconds()
        # A stream that continues these rows must be told of those that leave.
        cursor.snapshot = order == "row" and bool(request.where)
        frame.attrs["cursor"] = cursor.encode()
        frame.attrs["complete_since"] = complete_since(end)
    return frame
