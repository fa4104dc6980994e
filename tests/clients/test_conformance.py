"""Every example client prints every record once and in order, whatever fails."""

from tests.clients.examples import LANGUAGES, Gap
from tests.clients.nginx import Nginx
from tests.support import DEADLINE, flowing, tally

SYMBOLS = ["AAPL", "MSFT", "NVDA", "SPY"]
PARTITIONS = 3


def test_every_client_accounts_for_every_record(feed, serve, run_example, tmp_path):
    topic = feed.create(partitions=PARTITIONS)
    first, second = gateways = serve(), serve()
    marks = []

    def mark(clients, partitions=range(PARTITIONS)):
        """Waits until the clients have printed a record that is written now."""
        records = [feed.trades(topic, ["AAPL"], partition=p)[0] for p in partitions]
        marks.extend(records)
        for client in clients:
            client.wait_for(records)

    with Nginx(tmp_path, gateways) as nginx:
        addresses = [first.address, second.address]
        direct = [run_example(language, addresses, topic, SYMBOLS) for language in LANGUAGES]
        proxied = [run_example(language, [nginx.address], topic, SYMBOLS) for language in LANGUAGES]
        clients = direct + proxied
        for client in clients:
            client.wait_until_subscribed()

        with flowing(feed, topic, [*SYMBOLS, "OTHER"]) as flowed:
            mark(clients)

            # Each fault drives all clients to one gateway, so the next fault reaches them all.
            second.kill()
            mark(clients)
            second.start()

            first.wait_for_metric("tickgate_streams", len(clients))
            first.kill()
            mark(clients)
            first.start()

            second.wait_for_metric("tickgate_streams", len(clients))
            second.pause()
            mark(clients)
            second.resume()

            nginx.kill()
            mark(direct)
            nginx.start()
            mark(clients)

            for gateway in gateways:
                gateway.restart()
            mark(clients)

        # The last response then names one partition, and the others must come from the merge.
        mark(clients)
        mark(clients, partitions=[0])
        for gateway in gateways:
            gateway.kill()
        deleted = feed.trades(topic, SYMBOLS, each=5, partition=0)
        gap = Gap(topic, 0, deleted[0].offset, deleted[-1].offset + 1)
        mark([])
        feed.delete_records(topic, 0, before=gap.end_offset)
        first.start()
        mark(clients)

    expected = [record for record in flowed + marks if record.key in SYMBOLS]
    for client in clients:
        printed = client.printed()
        assert [line for line in printed if isinstance(line, Gap)] == [gap], client.name
        # The gap comes in its place among the partition's updates.
        before = {line.offset for line in printed[: printed.index(gap)] if line.partition == 0}
        assert max(before) == gap.first_offset - 1, client.name
        printed.remove(gap)
        assert not (faults := tally(printed, expected)), f"{client.name}: {faults}"
        assert set(printed) == set(expected), f"{client.name} printed a wrong symbol"


def test_a_refusal_ends_every_client(feed, serve, run_example):
    feed.create()
    addresses, misspelt = [serve().address], feed.topic("equity.tbo")
    for client in [run_example(language, addresses, misspelt, SYMBOLS) for language in LANGUAGES]:
        assert client.process.wait(DEADLINE) > 0, client.name
        assert "equity.tbo" in client.errors, client.name
