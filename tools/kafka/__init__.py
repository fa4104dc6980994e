"""A real Apache Kafka on loopback, for `./dev kafka`, the tests and the benchmarks."""

from tools.kafka.cluster import Broker, Cluster, KafkaError, Sasl, run_tool
from tools.kafka.ports import free_port

__all__ = ["Broker", "Cluster", "KafkaError", "Sasl", "free_port", "run_tool"]
