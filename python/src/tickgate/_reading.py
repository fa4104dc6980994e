"""Iteration, with `for` or `async for`, over something that can be polled."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Generic, TypeVar

from tickgate._inbox import POLL_SECONDS, Signal
from tickgate._selection import seconds

T = TypeVar("T")


class EndOfStream(Exception):
    """Raised by a poll after the last item."""


class Reading(Generic[T]):
    """Yields the items of each iterator that `poll` returns, and waits while it returns None.

    `leave` is called when a loop ends in any way, or when a single read is interrupted. An item
    that is not yielded stays in its iterator. `due_in` gives the seconds after which a poll will
    have more although `signal` is silent.
    """

    def __init__(
        self,
        poll: Callable[[], Iterator[T] | None],
        signal: Signal,
        leave: Callable[[], None],
        duration: float | None,
        due_in: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._poll, self._signal, self._leave, self._due_in = poll, signal, leave, due_in
        self._deadline = math.inf
        if duration is not None:
            self._deadline = time.monotonic() + seconds(duration, "duration")

    def __iter__(self) -> Iterator[T]:
        try:
            while (items := self._wait()) is not None:
                yield from self._in_time(items)
        finally:
            self._leave()

    def __next__(self) -> T:
        try:
            while (items := self._wait()) is not None:
                for item in items:
                    return item
        except BaseException:
            self._leave()
            raise
        raise StopIteration

    async def __aiter__(self) -> AsyncIterator[T]:
        try:
            while (items := await self._wait_async()) is not None:
                for item in self._in_time(items):
                    yield item
                # A backlog must not starve the loop's other tasks.
                await asyncio.sleep(0)
        finally:
            self._leave()

    async def __anext__(self) -> T:
        try:
            while (items := await self._wait_async()) is not None:
                for item in items:
                    return item
        except BaseException:
            self._leave()
            raise
        raise StopAsyncIteration

    def _wait(self) -> Iterator[T] | None:
        while (left := self._deadline - time.monotonic()) > 0:
            seen = self._signal.count
            try:
                if (items := self._poll()) is not None:
                    return items
            except EndOfStream:
                break
            self._signal.wait(seen, min(left, self._due_in(), POLL_SECONDS))
        return None

    async def _wait_async(self) -> Iterator[T] | None:
        while (left := self._deadline - time.monotonic()) > 0:
            seen = self._signal.count
            try:
                if (items := self._poll()) is not None:
                    return items
            except EndOfStream:
                break
            await self._signal.wait_async(seen, min(left, self._due_in(), POLL_SECONDS))
        return None

    def _in_time(self, items: Iterator[T]) -> Iterator[T]:
        return items if self._deadline == math.inf else self._until_deadline(items)

    def _until_deadline(self, items: Iterator[T]) -> Iterator[T]:
        for item in items:
            yield item
            if time.monotonic() >= self._deadline:
                return
