"""A client that asks any member for the recent past, again and again, and keeps the answers."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import grpc
from tickgate.v1 import market_data_pb2 as pb
from tickgate.v1.market_data_pb2_grpc import MarketDataStub

from tests.soak.clients import BROKEN, DENIED, Client
from tests.soak.load import CHAIN_PARTITIONS, SYMBOLS, TRADE_PARTITIONS, Chain, Trades
from tests.soak.past import Answer, Partition, Past, Place
from tests.support import DEADLINE

# A wrong clock that is beyond --time-skew is at least 300 s behind. So no window holds one of its
# records that lies far out of place in the log, which a gateway may miss.
_OLDEST_SECONDS = 120
_LONGEST_WINDOW_SECONDS = 5
_PAUSE_SECONDS = 0.5
_CALL_SECONDS = 10  # Then it tries another member, as this one may be paused.
_ANSWER_SECONDS = 2 * DEADLINE
# A member with no other client may be the last to learn that it has its rights back.
_DENIED_SECONDS = 10
_MOST_FAULTS_SHOWN = 10


def _places(response: Any) -> Iterable[Place]:
    return (((update.topic, update.partition), update.offset) for update in response.updates)


class Replayer(threading.Thread):
    """`witness` is a live client of every trade. What it has had is owed to later requests."""

    def __init__(
        self, addresses: Sequence[str], trades: Trades, chain: Chain, witness: Client, seed: int
    ) -> None:
        super().__init__(name="replayer", daemon=True)
        self.answers: list[Answer] = []
        self.failure: Exception | None = None
        self._addresses, self._trades, self._chain = addresses, trades, chain
        self._witness = witness
        self._chance = random.Random(seed)
        self._denied_until = 0.0
        self._stopping = threading.Event()

    def run(self) -> None:
        try:
            while not self._stopping.wait(_PAUSE_SECONDS):
                self.answers.append(
                    self._replay() if self._chance.random() < 0.75 else self._snapshot()
                )
        except Exception as error:
            self.failure = error

    def stop(self) -> None:
        """Lets the current request end."""
        self._stopping.set()
        self.join(_ANSWER_SECONDS + _CALL_SECONDS)

    def conclude(self, messages: Iterable[Any]) -> bool:
        """Holds each answer against `messages`, which is all that Kafka has of both topics."""
        past = Past(messages)
        faults = [f"{each}: {fault}" for each in self.answers if (fault := past.fault_in(each))]
        replays = [answer for answer in self.answers if answer.window]
        updates = sum(len(answer.places) for answer in replays)
        print(
            f"{len(replays):,} ordered replays of {updates:,} updates, "
            f"{sum(len(answer.calls) > 1 for answer in replays):,} of them in several calls; "
            f"{len(self.answers) - len(replays):,} snapshots with at or depth; {len(faults)} wrong."
        )
        if self.failure:
            faults.insert(0, repr(self.failure))
        elif not updates:
            faults.insert(0, "no replay had an update")
        for fault in faults[:_MOST_FAULTS_SHOWN]:
            print(f"  {fault}")
        return not faults

    def _replay(self) -> Answer:
        end = self._recent_ms()
        start = end - self._chance.randint(1, 1000 * _LONGEST_WINDOW_SECONDS)
        readable = self._readable_trades() | {
            (self._chain.topic, p): 0 for p in range(CHAIN_PARTITIONS)
        }
        for record in list(self._chain.latest.values()):
            where = record.topic, record.partition
            readable[where] = max(readable[where], record.offset + 1)
        answer = Answer([*self._symbols(), "SPXW"], readable, window=(start, end))
        topics = [self._trades.topic, self._chain.topic]
        request = pb.SubscribeRequest(topics=topics, symbols=answer.symbols, client_name=self.name)
        request.start_time.FromMilliseconds(start)
        request.end_time.FromMilliseconds(end)

        def call(stub: Any) -> bool:
            for response in stub.Subscribe(request, timeout=_CALL_SECONDS):
                gaps = [notice for notice in response.notices if notice.kind == pb.NOTICE_KIND_GAP]
                assert not gaps, f"{answer}: {gaps}"
                answer.add(_places(response))
                request.resume.MergeFrom(response.cursor)
                if response.updates and self._chance.random() < 0.1:
                    return False  # Faults alone would seldom break so short a call.
            return True

        self._ask(answer, call)
        return answer

    def _snapshot(self) -> Answer:
        at, depth = self._recent_ms(), self._chance.randint(2, 20)
        how = self._chance.choice([(at, 0), (None, depth), (at, depth)])
        answer = Answer(self._symbols(), self._readable_trades(), at=how[0], depth=how[1])
        request = pb.GetSnapshotRequest(
            topics=[self._trades.topic],
            symbols=answer.symbols,
            depth=answer.depth,
            client_name=self.name,
        )
        if answer.at is not None:
            request.at.FromMilliseconds(answer.at)

        def call(stub: Any) -> bool:
            for response in list(stub.GetSnapshot(request, timeout=_CALL_SECONDS)):
                answer.add(_places(response))
            return True

        self._ask(answer, call)
        return answer

    def _ask(self, answer: Answer, call: Callable[[Any], bool]) -> None:
        """Calls one member after another, until `call` says that it has the whole answer."""
        deadline = time.monotonic() + _ANSWER_SECONDS
        while time.monotonic() < deadline:
            answer.calls.append(address := self._chance.choice(self._addresses))
            self._may_be_denied()
            try:
                with grpc.insecure_channel(
                    address, [("grpc.use_local_subchannel_pool", 1)]
                ) as channel:
                    if call(MarketDataStub(channel)):
                        return
            except grpc.RpcError as error:
                is_broken = error.code() in (*BROKEN, grpc.StatusCode.DEADLINE_EXCEEDED)
                if not (is_broken or (error.code() in DENIED and self._may_be_denied())):
                    raise AssertionError(
                        f"{answer}: {error.code().name}: {error.details()}"
                    ) from None
                time.sleep(0.1)
        raise AssertionError(f"{answer}: no whole answer in {_ANSWER_SECONDS:g} s")

    def _may_be_denied(self) -> bool:
        if self._witness.may_be_denied:
            self._denied_until = time.monotonic() + _DENIED_SECONDS
        return time.monotonic() < self._denied_until

    def _recent_ms(self) -> int:
        """Mostly of the last seconds, which come from the ring, and else from the cache."""
        now = time.time()
        most = min(now - self._trades.written_at[0], _OLDEST_SECONDS)
        return int(1000 * (now - most * self._chance.random() ** 2))

    def _symbols(self) -> list[str]:
        return self._chance.sample(SYMBOLS, self._chance.choice([1, 20, len(SYMBOLS)]))

    def _readable_trades(self) -> dict[Partition, int]:
        offsets = self._witness.offsets
        return {(self._trades.topic, p): offsets[p][-1] + 1 for p in range(TRADE_PARTITIONS)}
