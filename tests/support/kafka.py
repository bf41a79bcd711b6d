"""A real Kafka broker in KRaft mode, on loopback, and its topics as another client sees them."""

import base64
import dataclasses
import subprocess
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import confluent_kafka
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from support import net, paths
from support.certs import Authority
from support.process import Process
from support.waiting import DEADLINE_S, wait_for

USER, PASSWORD = "profgate", "a secret"

_JAVA = ["java", "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
_PROTOCOLS = {
    "plain": "PLAINTEXT",
    "tls": "SSL",
    "mutual": "SSL",
    "sasl": "SASL_PLAINTEXT",
    "both": "SASL_SSL",
    "controller": "PLAINTEXT",
}


class Broker:
    """`addresses` has a listener for each of plain, tls, mutual (TLS), sasl and both (SASL over TLS)."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ca = Authority(folder)
        self.addresses = {name: net.free_address() for name in _PROTOCOLS}
        self.address = self.addresses["plain"]
        self._java = [*_JAVA, "-cp", f"{paths.kafka()}/*"]
        (folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in self._settings().items()))
        cluster = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        users = [f'--add-scram=SCRAM-SHA-{bits}=[name={USER},password="{PASSWORD}"]' for bits in (256, 512)]
        formatter = ["kafka.tools.StorageTool", "format", "-c", "server.properties", "-t", cluster, *users]
        run = subprocess.run([*self._java, *formatter], cwd=folder, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        self.start()

    def _settings(self) -> dict[str, object]:
        identity = self.ca.issue()
        key_store = self.folder / "broker.pem"
        key_store.write_text(Path(identity.key_file).read_text() + Path(identity.cert_file).read_text())
        security = "org.apache.kafka.common.security"
        scram = f"{security}.scram.ScramLoginModule required;"
        logins = {
            "plain": f'{security}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            "scram-sha-256": scram,
            "scram-sha-512": scram,
        }
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['controller']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listeners": ",".join(f"{name.upper()}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(f"{n.upper()}:{p}" for n, p in _PROTOCOLS.items()),
            "auto.create.topics.enable": "false",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.heartbeat.interval.ms": 300,
            "broker.session.timeout.ms": 3000,
            "log.cleaner.dedupe.buffer.size": 2 << 20,
            "log.index.size.max.bytes": 1 << 16,
            "num.io.threads": 2,
            "num.network.threads": 1,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": key_store,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca.ca_file,
            "listener.name.mutual.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            **{
                f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
                for listener in ("sasl", "both")
                for mechanism, login in logins.items()
            },
        }

    def start(self) -> None:
        self.process = Process("kafka", [*self._java, "kafka.Kafka", "server.properties"], self.folder)
        try:
            self.process.wait_until_listening(*self.addresses.values(), timeout=180)
        except BaseException:
            self.process.kill()
            raise

    def kill(self) -> None:
        self.process.kill()


@dataclasses.dataclass
class Message:
    value: bytes
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    key: bytes = b""
    partition: int = 0
    time_ms: int = 0  # 0 is now.


class Topic:
    """A new topic. Its name is also that of the consumer group in `receiver`."""

    def __init__(self, broker: Broker, partitions: int = 1, config: dict[str, str] | None = None) -> None:
        self.name = f"topic-{uuid.uuid4().hex[:8]}"
        self._client: dict[str, Any] = {"bootstrap.servers": broker.address, "log_level": 0}
        self._partitions = range(partitions)
        admin = AdminClient(self._client)
        created = admin.create_topics([NewTopic(self.name, partitions, 1, config=config or {})])
        created[self.name].result(DEADLINE_S)
        self.brokers = {"brokers": broker.address}
        self.exporter = self.brokers | {"topic": self.name}
        self.group = self.brokers | {
            "group_id": self.name,
            "heartbeat_interval": "100ms",
            "session_timeout": "6s",
            "autocommit": {"interval": "50ms"},
        }
        self.receiver = self.group | {"topics": self.name}
        self.size()

    def _ends(self) -> list[int] | None:
        """None while a partition has no leader."""
        consumer = confluent_kafka.Consumer(self._client | {"group.id": "reader"})
        ends = [TopicPartition(self.name, number, confluent_kafka.OFFSET_END) for number in self._partitions]
        try:
            offsets = [end.offset for end in consumer.offsets_for_times(ends, DEADLINE_S)]
        except confluent_kafka.KafkaException:
            return None
        finally:
            consumer.close()
        return offsets if min(offsets) >= 0 else None

    def size(self) -> int:
        """In messages."""
        return sum(wait_for(self._ends, "the topic's leaders"))

    def committed(self) -> int:
        """The messages that the group has committed."""
        consumer = confluent_kafka.Consumer(self._client | {"group.id": self.name})
        try:
            places = consumer.committed([TopicPartition(self.name, n) for n in self._partitions], DEADLINE_S)
        finally:
            consumer.close()
        return sum(max(place.offset, 0) for place in places)

    def wait_until_committed(self, count: int | None = None) -> None:
        wanted = self.size() if count is None else count
        wait_for(lambda: self.committed() == wanted, lambda: f"{wanted} commits; got {self.committed()}")

    def write(self, messages: Iterable[Message]) -> None:
        failures = []
        producer = confluent_kafka.Producer(self._client | {"enable.idempotence": True})
        for message in messages:
            producer.produce(
                self.name,
                message.value,
                message.key,
                message.partition,
                headers=list(message.headers.items()),
                timestamp=message.time_ms,
                on_delivery=lambda failure, _: failures.append(failure),
            )
        assert not producer.flush(DEADLINE_S) and not any(failures), failures

    def read(self) -> list[Message]:
        """All that is there, each partition's in order."""
        consumer = confluent_kafka.Consumer(self._client | {"group.id": "reader", "fetch.wait.max.ms": 10})
        consumer.assign([TopicPartition(self.name, number, 0) for number in self._partitions])
        size = self.size()
        found: list[Any] = consumer.consume(size, DEADLINE_S) if size else []
        messages = [
            Message(
                m.value(),
                {k: v.decode() for k, v in m.headers() or []},
                m.key(),
                m.partition(),
                m.timestamp()[1],
            )
            for m in found
        ]
        consumer.close()
        assert len(messages) == size
        return messages


def newer_librdkafka(folder: Path) -> dict[str, str]:
    """An environment in which the gateway loads the librdkafka of its makers' Python package."""
    [library] = (Path(confluent_kafka.__file__).parents[1] / "confluent_kafka.libs").glob("librdkafka-*")
    folder.mkdir()
    (folder / "librdkafka.so.1").symlink_to(library)
    return {"LD_LIBRARY_PATH": str(folder)}
