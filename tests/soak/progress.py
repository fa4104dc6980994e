"""How far a producer or a client has got on each partition, and how long it has stood still."""

import time


class Progress:
    def __init__(self) -> None:
        self.longest_pause = 0.0  # Seconds between two trades of one partition.
        self._latest: dict[int, tuple[int, float]] = {}

    def note(self, partition: int, serial: int) -> None:
        now = time.monotonic()
        if partition in self._latest:
            self.longest_pause = max(self.longest_pause, now - self._latest[partition][1])
        self._latest[partition] = serial, now

    def slowest(self) -> int:
        """The latest serial number of the partition that is furthest behind."""
        return min(serial for serial, _ in list(self._latest.values()))

    def short_of(self, serial: int, partitions: int) -> list[int]:
        """The partitions on which it has had no trade with that serial number or a later one."""
        return [p for p in range(partitions) if self._latest.get(p, (-1, 0))[0] < serial]
