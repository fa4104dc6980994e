"""Gateways that are members of one group."""

from collections.abc import Sequence

from tests.support.gateway import Gateway
from tests.support.wait import wait_until


def owned(member: Gateway) -> set[tuple[str, int]]:
    return {(t.name, p.partition) for t in member.status().topics for p in t.partitions}


def owner(members: Sequence[Gateway], topic: str, partition: int) -> Gateway:
    (found,) = (member for member in members if (topic, partition) in owned(member))
    return found


def settle(members: Sequence[Gateway], partitions: int, seconds: float = 90) -> None:
    """Waits until these members are ready, and share that many partitions evenly."""

    def settled() -> bool:
        shares = [owned(member) for member in members]
        sizes = [len(share) for share in shares]
        return (
            sum(sizes) == len(set().union(*shares)) == partitions
            and max(sizes) - min(sizes) <= 1
            and all(member.ready for member in members)
        )

    wait_until(settled, f"{len(members)} members to share {partitions} partitions", seconds)
