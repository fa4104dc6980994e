"""A steady feed in the background."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.feed import Feed, Record

_LONGEST_SECONDS = 300


@contextmanager
def flowing(feed: Feed, topic: str, symbols: Sequence[str]) -> Iterator[list[Record]]:
    """Writes a trade per symbol every 20 ms. The list of records is complete after the block."""
    sent: list[Record] = []
    stop = threading.Event()

    def write() -> None:
        producer = feed.producer()
        deadline = time.monotonic() + _LONGEST_SECONDS
        while not stop.wait(0.02) and time.monotonic() < deadline:
            sent.extend(feed.trades(topic, symbols, producer=producer))

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield sent
        finally:
            stop.set()
        writing.result()
