"""Configures, starts, stops and breaks Kafka brokers, each a JVM that is also a controller."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tools.kafka.ports import free_port

_CLUSTER_ID = "dGlja2dhdGUtZGV2LWthZg"
_STARTED = b"Kafka Server started"
_START_SECONDS = 240
# The first-tier compiler alone takes a fraction of the CPU to warm up, but never reaches top speed.
_QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms256m", "-Xmx1g")
_FULL_JVM = ("-XX:+UseParallelGC", "-Xms1g", "-Xmx1g")
# Brokers, and all other clients of the plain-text listener, are anonymous.
_AUTHORIZER = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "allow.everyone.if.no.acl.found": "true",
}
# Kafka's validator for tests takes unsigned JWTs. A connection's session ends with its token.
_OAUTHBEARER = {
    "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
    "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
        ' unsecuredLoginStringClaim_sub="broker";'
    ),
    "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": 3_600_000,
}


class KafkaError(RuntimeError):
    """A broker or one of Kafka's tools failed."""


@dataclass(frozen=True)
class Sasl:
    """A second listener, which requires SCRAM-SHA-512 over TLS. The key is PKCS #8, in PEM.

    With `oauthbearer` it also takes an unsigned JWT, as the user that its `sub` names.
    """

    cert: Path
    key: Path
    ca: Path
    user: str = "gateway"
    password: str = "scram-test-password"
    oauthbearer: bool = False

    def client_settings(self) -> dict[str, str]:
        """What librdkafka needs to connect."""
        return {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": self.user,
            "sasl.password": self.password,
            "ssl.ca.location": str(self.ca),
        }


def _java(main_class: str, *args: str, flags: tuple[str, ...] = _QUICK_JVM) -> list[str]:
    try:
        java, jars = os.environ["TICKGATE_DEV_JAVA"], os.environ["TICKGATE_DEV_KAFKA_JARS"]
    except KeyError as missing:
        raise KafkaError(f"{missing} is not set: run this through ./dev") from None
    return [
        java,
        *flags,
        "-XX:-UsePerfData",
        "--enable-native-access=ALL-UNNAMED",
        "--sun-misc-unsafe-memory-access=allow",
        "-Djava.net.preferIPv4Stack=true",
        f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties')}",
        "-cp",
        f"{jars}/*",
        main_class,
        *args,
    ]


def _run(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=_START_SECONDS)
    if done.returncode:
        raise KafkaError((done.stdout + done.stderr).strip())
    return done.stdout


class Broker:
    """One node of a Cluster. Its ports and data last through restarts."""

    def __init__(self, cluster: "Cluster", node_id: int, directory: Path, port: int) -> None:
        self.node_id = node_id
        self.directory = directory
        self.port = port
        self.controller_port = free_port()
        self.sasl_port = free_port() if cluster.sasl else None
        self.log = directory / "broker.log"
        self._cluster = cluster
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise KafkaError(f"broker {self.node_id} has not been started")
        return self._process.pid

    def prepare(self) -> list[str]:
        """Writes the settings, formats a new data folder, and returns the broker's command."""
        self.directory.mkdir(parents=True, exist_ok=True)
        file = self.directory / "server.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in self._settings().items()))
        if not (self.directory / "data" / "meta.properties").exists():
            args = ["format", "--cluster-id", _CLUSTER_ID, "--config", str(file)]
            if sasl := self._cluster.sasl:
                args += [
                    "--add-scram",
                    f"SCRAM-SHA-512=[name={sasl.user},password={sasl.password}]",
                ]
            _run(_java("kafka.tools.StorageTool", *args))
        flags = _FULL_JVM if self._cluster.full_jit else _QUICK_JVM
        return _java("kafka.Kafka", str(file), flags=flags)

    def start(self, wait: bool = True) -> None:
        command = self.prepare()
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        if wait:
            self.wait_until_started()

    def wait_until_started(self, seconds: float = _START_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while _STARTED not in (output := self.log.read_bytes()[self._log_start :]):
            if not self.running or time.monotonic() > deadline:
                self.kill()
                tail = output[-4000:].decode(errors="replace")
                raise KafkaError(f"broker {self.node_id} did not start:\n{tail}")
            time.sleep(0.1)

    def stop(self, seconds: float = 60) -> None:
        """Shuts down in good order, or is killed if that takes too long."""
        if self._process is None:
            return
        self.resume()
        self._process.terminate()
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def pause(self) -> None:
        """Freezes the broker: its connections stay open and nothing answers."""
        os.kill(self.pid, signal.SIGSTOP)

    def resume(self) -> None:
        if self.running:
            os.kill(self.pid, signal.SIGCONT)

    def _settings(self) -> dict[str, object]:
        brokers = self._cluster.brokers
        copies, in_sync = min(len(brokers), 3), min(len(brokers), 2)
        listeners = f"PLAINTEXT://{self.address}"
        security: dict[str, object] = {}
        if sasl := self._cluster.sasl:
            listeners += f",SASL_SSL://127.0.0.1:{self.sasl_port}"
            keystore = self.directory / "keystore.pem"
            keystore.write_text(sasl.key.read_text() + sasl.cert.read_text())
            security = {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": keystore,
                "sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                    "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                ),
            }
            if sasl.oauthbearer:
                security |= _OAUTHBEARER
        if self._cluster.authorizer:
            security |= _AUTHORIZER
        return {
            "process.roles": "broker,controller",
            "node.id": self.node_id,
            # A static quorum is not stored with the data, so the ports may differ at each start.
            "controller.quorum.voters": ",".join(
                f"{broker.node_id}@127.0.0.1:{broker.controller_port}" for broker in brokers
            ),
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{self.controller_port}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "log.dirs": self.directory / "data",
            "auto.create.topics.enable": "false",
            "default.replication.factor": copies,
            "min.insync.replicas": in_sync,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": copies,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": in_sync,
            "share.coordinator.state.topic.replication.factor": copies,
            "share.coordinator.state.topic.min.isr": in_sync,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 32 << 20,
            **security,
            **self._cluster.settings,
        }


class Cluster:
    """One or more brokers with their data under `directory`. `with` starts and then kills them.

    `port` is the first broker's, `settings` are added to each broker's, and `full_jit` trades a
    slower warm-up for the JVM's top speed. With `authorizer`, ACLs bind the SASL user: see
    tools.kafka.acls.
    """

    def __init__(
        self,
        directory: Path | str,
        *,
        size: int = 1,
        port: int | None = None,
        sasl: Sasl | None = None,
        authorizer: bool = False,
        settings: Mapping[str, object] | None = None,
        full_jit: bool = False,
    ) -> None:
        self.sasl = sasl
        self.authorizer = authorizer
        self.settings = dict(settings or {})
        self.full_jit = full_jit
        root = Path(directory).resolve()
        self.brokers = [
            Broker(self, n, root / f"broker-{n}", port if port and n == 1 else free_port())
            for n in range(1, size + 1)
        ]

    @property
    def address(self) -> str:
        """The bootstrap list, in plain text."""
        return ",".join(broker.address for broker in self.brokers)

    @property
    def sasl_address(self) -> str:
        if not self.sasl:
            raise KafkaError("this cluster has no SASL listener")
        return ",".join(f"127.0.0.1:{broker.sasl_port}" for broker in self.brokers)

    def start(self) -> None:
        """Starts the brokers that are not running, and waits until all serve."""
        for broker in self.brokers:
            if not broker.running:
                broker.start(wait=False)
        for broker in self.brokers:
            broker.wait_until_started()

    def stop(self) -> None:
        for broker in self.brokers:
            broker.stop()

    def kill(self) -> None:
        for broker in self.brokers:
            broker.kill()

    def pause(self) -> None:
        for broker in self.brokers:
            broker.pause()

    def resume(self) -> None:
        for broker in self.brokers:
            broker.resume()

    def __enter__(self) -> "Cluster":
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


def run_tool(name: str, brokers: str, *args: str) -> str:
    """The output of one of Kafka's own tools, such as "consumer.group.ConsumerGroupCommand"."""
    return _run(_java(f"org.apache.kafka.tools.{name}", "--bootstrap-server", brokers, *args))
