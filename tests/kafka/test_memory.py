"""A Reader's memory does not depend on how well its records are compressed."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.kafka.test_real_broker import NO_EPOCH, Probe

SIZE, COUNT = 21_000, 3000


def peak_mib(probe):
    status = Path(f"/proc/{probe.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


@pytest.mark.parametrize("codec", ["zstd", "gzip"])
def test_records_that_expand_hundreds_of_times_stay_near_the_prefetch(codec, feed):
    plain, packed = feed.create("plain", partitions=1), feed.create("packed", partitions=1)
    feed.send_all(plain, [("A", b"x" * SIZE)] * 300)
    producer = feed.producer({"compression.type": codec, "batch.num.messages": 10})
    feed.send_all(packed, [("A", b"x" * SIZE)] * COUNT, producer=producer)

    with closing(Probe(feed.brokers)) as probe:
        # These make its fetches large, and fill its prefetch of 1 MiB.
        probe.ask("read", plain, 0, 0, NO_EPOCH)
        before = peak_mib(probe)
        assert len(probe.ask("read", packed, 0, 0, NO_EPOCH)) == COUNT + 1
        assert peak_mib(probe) - before < 4
