"""A broker stops, and one Fetch response moves some leaders and leaves other partitions none."""

from confluent_kafka.admin import NewTopic

from tests.support import DEADLINE, Feed, assert_exactly, wait_until
from tools.kafka import Cluster

# glibc fills what it allocates with 0x80, so a read of uninitialised memory shows.
POISON = {"MALLOC_PERTURB_": "127", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def test_gateways_outlive_it(launch, tmp_path):
    with Cluster(tmp_path, size=3) as cluster:
        feed = Feed(cluster.address)
        moved, orphaned = feed.topic("equity.tbbo"), feed.topic("futures.tbbo")
        for topic, replicas in (moved, [3, 1, 2]), (orphaned, [3]):
            new = NewTopic(topic, 2, replica_assignment=[replicas] * 2)
            feed.admin.create_topics([new])[topic].result(DEADLINE)
            wait_until(lambda t=topic: feed.is_led(t, 2), "leaders")
        flags = "--brokers", cluster.address, "--lanes", 1, "--log-level", "debug"
        gateways = [launch("serve", *flags, env=POISON, ready=False) for _ in range(6)]
        streams = [
            gateway.wait_until_ready().subscribe(topics=[moved], all_symbols=True)
            for gateway in gateways
        ]

        cluster.brokers[2].stop()
        sent = feed.trades(moved, "ABCDEF")
        for gateway, stream in zip(gateways, streams, strict=True):
            assert_exactly(stream.take(len(sent)), sent)
            assert "METADATAUPDATE" not in gateway.log
            gateway.stop()
