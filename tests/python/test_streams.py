"""Iterating over a stream: its cursor, its symbols, its notices and asyncio."""

import asyncio
import functools
import random
import threading

import pytest
import tickgate
from tickgate._cursor import Cursor

from tests.python.helpers import rows, take, take_rows
from tests.support import DEADLINE, assert_exactly, assert_rows, flowing, wait_until


def test_the_cursor_is_right_after_any_single_update(md, shared_feed, tbbo, symbol):
    names = [symbol() for _ in range(4)]
    with md.subscribe(tbbo, names) as stream:
        cursors, updates = [stream.cursor], []
        sent = shared_feed.trades(tbbo, names, each=2)
        for _ in sent:
            updates.append(next(stream))
            cursors.append(stream.cursor)
    assert_exactly(updates, sent)
    assert stream.cursor == cursors[-1]
    for count, cursor in enumerate(cursors):
        # A start that would now skip everything gives way to the cursor.
        with md.subscribe(tbbo, names, resume=cursor, start="now") as resumed:
            assert_exactly(updates[:count] + rows(resumed.catch_up()), sent)


def test_updates_and_frames_take_turns_without_a_seam(md, shared_feed, tbbo, symbol):
    names = [symbol(), symbol()]
    with md.subscribe(tbbo, names) as stream:
        sent = shared_feed.trades(tbbo, names, each=10)
        got = take(stream, 7) + rows(take_rows(stream, 13))
        sent += shared_feed.trades(tbbo, names)
        assert_exactly(got + take(stream, 2), sent)


def test_any_mix_of_reads_changes_and_restarts_gives_each_record_once(
    md, shared_feed, tbbo, symbol
):
    names, quiet = [symbol() for _ in range(4)], symbol()
    stream, got, rng = md.subscribe(tbbo, names), [], random.Random(1)
    with flowing(shared_feed, tbbo, names) as sent:
        for step in rng.choices(["updates", "frame", "catch up", "change", "restart"], k=25):
            if step == "updates":
                got += take(stream, rng.randint(1, 7))
            elif step == "frame":
                got += rows(take_rows(stream, 1))
            elif step == "catch up":
                got += rows(stream.catch_up())
            elif step == "change":
                (stream.remove if quiet in stream.symbols else stream.add)(quiet)
            else:
                stream.close()
                stream = md.subscribe(tbbo, names, resume=stream.cursor)
    assert_exactly(got + take(stream, len(sent) - len(got)), sent)


def test_add_and_remove_in_the_middle_of_a_response(md, shared_feed, tbbo, symbol):
    kept, added, removed = symbol(), symbol(), symbol()
    with md.subscribe(tbbo, [kept, removed]) as stream:
        first = shared_feed.trades(tbbo, [kept, removed], each=20, partition=0)
        got = take(stream, 5)
        stream.add(added)
        stream.remove(removed)
        later = shared_feed.trades(tbbo, [removed, added, kept], each=3, partition=0)
        wanted = [record for record in first[5:] + later if record.key != removed]
        assert_exactly(got + take(stream, len(wanted)), first[:5] + wanted)
        assert stream.symbols == [kept, added]

        stream.remove(kept, added)
        assert "price" in stream.catch_up()
        stream.add(removed)
        last = shared_feed.trades(tbbo, [kept, removed], partition=0)
        assert_exactly(take(stream, 1), last[1:])
        with pytest.raises(tickgate.InvalidArgumentError, match="cannot remove"):
            stream.remove(kept)


def test_another_thread_adds_and_closes_under_a_waiting_loop(md, shared_feed, tbbo, symbol):
    first, second = symbol(), symbol()
    stream, got = md.subscribe(tbbo, first), []
    reader = threading.Thread(target=lambda: got.extend(stream))
    reader.start()
    sent = shared_feed.trades(tbbo, [first], each=200)
    stream.add(second)
    sent += shared_feed.trades(tbbo, [first, second], each=200)
    wait_until(lambda: len(got) >= len(sent), "the updates")
    stream.close()
    reader.join(DEADLINE)
    assert not reader.is_alive()
    assert_exactly(got, sent)


def test_a_snapshot_is_neither_repeated_by_add_nor_passed_by_the_cursor(
    md, gateway, shared_feed, tbbo, symbol
):
    names, added = [f"ROW{n}" for n in range(5)], symbol()
    gateway.wait_for(latest := shared_feed.trades(tbbo, names))
    with md.subscribe(tbbo, names, snapshot=True) as stream:
        got = take(stream, 2)
        inside = stream.cursor
        stream.add(added)
        live = shared_feed.trades(tbbo, [added])
        assert_rows(got + take(stream, 3), latest)
        assert_exactly(take(stream, 1), live)
    with md.subscribe(tbbo, names, resume=inside) as again:
        assert_rows(take(again, 5), latest)


def test_a_window_ends_the_loop_and_raw_is_the_producers_bytes(md, shared_feed):
    bars = shared_feed.topic("equity.bars_1m")
    for second in 10, 11, 12:
        shared_feed.send(bars, "WINDOW", f'{{ "price": {second} }}', time=1.7e9 + second)
    window = {"start": 1.7e9 + 11, "end": 1.7e9 + 12}
    with md.subscribe(bars, prefixes="WINDOW", format="raw", **window) as stream:
        assert [update.raw for update in stream] == [b'{ "price": 11 }']
        assert stream.state == "ended"


def test_a_gap_raises_unless_told_otherwise(feed, serve):
    topic = feed.create(partitions=1)
    feed.trades(topic, ["AAPL"])
    gateway = serve()
    with tickgate.connect(gateway.address) as md:
        with md.subscribe(topic, "AAPL") as stream:
            cursor = stream.cursor
        gateway.stop()
        sent = feed.trades(topic, ["AAPL"], each=6)
        feed.delete_records(topic, 0, before=5)
        gateway.start()

        with md.subscribe(topic, "AAPL", resume=cursor) as stream:
            with pytest.raises(tickgate.GapError):
                stream.catch_up()
            with pytest.raises(tickgate.GapError) as raised:
                take(stream, 1)
            assert_exactly(take(stream, 2), sent[4:])
        gap = raised.value
        assert (gap.topic, gap.first_offset, gap.end_offset) == (topic, 1, 5)
        assert gap.reason == "retention"

        with pytest.warns(tickgate.GapWarning):
            frame = take_rows(md.subscribe(topic, "AAPL", resume=cursor, on_gap="warn"), 2)
        assert_exactly(rows(frame), sent[4:])
        gaps = []
        take(md.subscribe(topic, "AAPL", resume=cursor, on_gap=gaps.append), 2)
        assert [gap.end_offset for gap in gaps] == [5]


def test_a_start_before_retention_raises_however_the_stream_is_read(feed, serve):
    topic = feed.create(partitions=1)
    feed.trades(topic, ["AAPL"], each=3)
    feed.delete_records(topic, 0, before=1)
    reads = tickgate.Stream.catch_up, lambda s: take(s, 1), lambda s: take_rows(s, 1)
    with tickgate.connect(serve().address) as md:
        for read in reads:
            with pytest.raises(tickgate.GapError) as raised:
                read(md.subscribe(topic, "AAPL", start="-1h"))
            assert raised.value.reason == "before_retention"


def test_mistakes_are_explained(md, gateway, shared_feed, tbbo):
    gateway.wait_for(shared_feed.trades(tbbo, ["AAPL"]))
    with pytest.warns(tickgate.UnknownSymbolWarning) as caught:
        stream = md.subscribe(tbbo, "aapl")
        stream.add("AAPL")
        shared_feed.trades(tbbo, ["AAPL"])
        next(stream.updates(DEADLINE))
    assert [str(w.message) for w in caught] == ['no symbol "aapl"; did you mean "AAPL"?']
    assert caught[0].filename == __file__
    assert "aapl, AAPL" in repr(stream) and gateway.address in repr(stream)
    for call in md.snapshot, md.table, functools.partial(md.history, start="-1m"):
        with pytest.warns(tickgate.UnknownSymbolWarning, match="did you mean"):
            assert len(call(tbbo, "aapl")) == 0
    for call in md.subscribe, md.snapshot, md.table:
        with pytest.raises(tickgate.NotFoundError, match=r"no\.such\.topic"):
            call("no.such.topic", "AAPL")
    with pytest.raises(tickgate.InvalidArgumentError):
        md.subscribe(tbbo, "AAPL", end="-1m")


def test_asyncio_shares_its_loop_and_a_cancelled_task_lets_go(
    md, gateway, shared_feed, tbbo, symbol
):
    name = symbol()

    async def main():
        async with md.subscribe(tbbo, name, wait=False) as stream:
            got = asyncio.Queue()

            async def read():
                async for update in stream:
                    got.put_nowait(update)

            task = asyncio.create_task(read())
            sent = await asyncio.to_thread(shared_feed.trades, tbbo, [name], each=3)
            updates = [await got.get() for _ in sent]
            task.cancel()
            await asyncio.to_thread(gateway.wait_for_metric, "tickgate_streams", 0)
            sent += shared_feed.trades(tbbo, [name], each=2)
            updates.append(await anext(stream))
            async for frame in stream.frames():
                assert_exactly(updates + rows(frame), sent)
                return len(frame)

    assert asyncio.run(asyncio.wait_for(main(), DEADLINE)) == 1


def test_a_forgotten_stream_or_table_closes(md, gateway, tbbo, symbol):
    held = [md.subscribe(tbbo, symbol()), md.table(tbbo, symbol())]
    gateway.wait_for_metric("tickgate_streams", 2)
    held.clear()
    gateway.wait_for_metric("tickgate_streams", 0)


def test_discovery(md, tbbo, symbol):
    name = symbol()
    assert tbbo in md.topics()
    assert md.symbols(tbbo, prefix=name) == [name]
    assert md.status().ready


@pytest.mark.filterwarnings("ignore::tickgate.UnknownSymbolWarning")
def test_a_saved_cursor_says_what_it_covered(md, tbbo, symbol):
    name = symbol()
    with md.subscribe(None, name) as stream:
        cursor = Cursor.decode(stream.cursor)
    assert cursor.position_count == len(cursor.positions) and cursor.topics_as_of_ns > 0
    del cursor.positions[f"{tbbo}/0"]
    with pytest.raises(tickgate.InvalidArgumentError, match=f"none for {tbbo}/0"):
        md.subscribe(None, name, resume=cursor.encode())
