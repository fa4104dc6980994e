"""What the soak prints, and its verdict."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tests.soak.clients import Client
from tests.support import Record, tally


@dataclass
class Outcome:
    fault: str
    pause: float  # The longest that a reading client had nothing from some partition.
    paused: str  # That client.
    kafka_pause: float  # Likewise for the producer, which no gateway can do better than.
    snapshot_whole: bool
    rss: list[int]  # Of each member.


class Report:
    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self._started = time.monotonic()
        print("\n  time  fault          longest pause     Kafka's  snapshot  MiB each", flush=True)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def add(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        minutes, seconds = divmod(int(self.seconds), 60)
        print(
            f"{minutes:3}:{seconds:02}  {outcome.fault:<14}{outcome.pause:5.1f} s "
            f"{outcome.paused:<11}{outcome.kafka_pause:5.1f} s  "
            f"{'whole' if outcome.snapshot_whole else 'WRONG':<10}"
            + " ".join(f"{size >> 20:4}" for size in outcome.rss),
            flush=True,
        )

    def conclude(self, messages: Iterable[Any], clients: Sequence[Client]) -> bool:
        """Holds what each client got against `messages`, which is all that Kafka has."""
        records, serials = [], {}
        for message in messages:
            where = message.partition(), message.offset()
            records.append(Record(clients[0].topic, *where, message.key().decode()))
            serials[where] = json.loads(message.value())["size"]

        headings = "client", "updates", "lost", "repeated", "out of order", "altered", "gaps"
        print("\n" + "".join(f"{heading:>14}" for heading in headings))
        wrong = sum(not outcome.snapshot_whole for outcome in self.outcomes)
        passed = wrong == 0
        for client in clients:
            symbols = set(client.symbols)
            found = tally(client.received(), (r for r in records if r.key in symbols))
            altered = len(found.unexpected) + sum(
                serials.get((got.partition, got.offset), serial) != serial
                for got, serial in zip(client.received(), client.serials, strict=True)
            )
            faults = *map(len, (found.lost, found.repeated, found.out_of_order)), altered
            counts = len(client.serials), *faults, client.gaps
            print(f"{client.name:>14}" + "".join(f"{count:14,}" for count in counts))
            if any(counts[1:]) or client.failure:
                passed = False
                print(f"  {client.failure or found}")

        print(f"\n{len(records):,} records; {wrong} wrong snapshots.")
        return passed

    def summarise_faults(self) -> None:
        changes = sum("member" in outcome.fault for outcome in self.outcomes)
        worst = max(self.outcomes, key=lambda outcome: outcome.pause)
        graceful = max(o.pause for o in self.outcomes if o.fault == "stop member")
        sizes = [outcome.rss[0] >> 20 for outcome in self.outcomes]
        print(
            f"{len(self.outcomes)} faults, {changes} of them in the group.\n"
            f"Longest pause: {worst.pause:.1f} s ({worst.fault}); "
            f"after a graceful stop: {graceful:.1f} s.\n"
            f"The member that ran throughout: {sizes[0]} MiB at first, {sizes[len(sizes) // 2]} "
            f"halfway, {sizes[-1]} at the end, {max(sizes)} at most."
        )
