"""Reads a stream as frames: what has arrived, or everything up to the present."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from tickgate import _notebook, errors
from tickgate._frames import FrameBuilder, Order
from tickgate._inbox import Batch
from tickgate._portion import Portion
from tickgate._reading import EndOfStream, Reading
from tickgate._receiver import Receiver
from tickgate._view import Layout
from tickgate.v1 import market_data_pb2 as pb


class FrameReader:
    """One for each stream that is read as frames. It takes the receiver's lock."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._layout = Layout.of(receiver.request)
        self._kinds: set[int] = set()  # Of the frames so far, whose columns later ones keep.

    def poll(self, due: float, every: float, arrow: bool) -> Any:
        """The next frame, or None if there is none or it is not due."""
        receiver = self._receiver
        with receiver.lock:
            receiver.use_columns()
            head = receiver.next_unread(leeway=every)
            pressed = receiver.inbox.full or receiver.subscription.done
            if head is None or (
                time.monotonic() < due and (receiver.playback.active or not pressed)
            ):
                return None
            portion = Portion(receiver.inbox.before_a_gap(), receiver.playback)
            if not (builder := portion.builder).rows:
                return None
            builder.kinds |= self._kinds
            with contextlib.suppress(errors.UnavailableError):
                builder.expect(receiver.link.gateways, receiver.subscription.topics)
            self._kinds = builder.kinds
            # The cursor moves only once nothing can fail or take long enough to be interrupted.
            frame = builder.build(arrow, layout=self._layout)
            receiver.warner.report(notice for batch in portion.whole for notice in batch.notices)
            for batch in portion.whole:
                receiver.move_past(batch)
            portion.finish_part(receiver.cursor)
            return self._labelled(frame, arrow)

    def catch_up(self, order: Order, arrow: bool, progress: bool | None) -> Any:
        receiver = self._receiver
        with receiver.lock:
            receiver.by_event_time = order == "ts_event"
            receiver.use_columns(afresh=True)
            before = receiver.cursor.copy()
        try:
            return self._labelled(self.collect(progress).build(arrow, order, self._layout), arrow)
        except BaseException:
            with receiver.lock:
                receiver.restart(before)
                receiver.leave()
            raise

    def collect(self, progress: bool | None) -> FrameBuilder:
        """Reads to the end of the replay or snapshot that the subscription began with."""
        receiver = self._receiver
        builder, bar = FrameBuilder(), _notebook.ProgressBar(progress)

        def poll() -> Iterator[Batch] | None:
            with receiver.lock:
                bar.update(builder.rows)
                # Not by the batch that says so: if it has no rows, `settle` may have taken it.
                if receiver.caught_up:
                    raise EndOfStream
                if (head := receiver.head()) is None:
                    if not receiver.subscription.selects:
                        raise EndOfStream
                    receiver.subscription.check_source()
                    return None
                builder.add(head.columns, head.time_ns)
                receiver.finish(head)
                return iter([head])

        complete = False
        try:
            for batch in Reading(poll, receiver.signal, leave=lambda: None, duration=None):
                if behind := batch.notice(pb.NOTICE_KIND_BEHIND):
                    bar.scanned(behind.records_done, behind.records_left)
            if receiver.subscription.closed:
                raise errors.Error("the stream was closed before it had caught up")
            complete = True
        finally:
            bar.close(builder.rows, complete)
        builder.kinds |= self._kinds
        topics = receiver.subscription.topics or receiver.request.topics
        builder.expect(receiver.link.gateways, topics)
        self._kinds = builder.kinds
        return builder

    def _labelled(self, frame: Any, arrow: bool) -> Any:
        if not arrow:
            frame.attrs.update(self._receiver.attrs)
        return frame
