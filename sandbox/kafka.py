"""One Apache Kafka broker in KRaft mode, with a listener for each way to connect."""

import secrets
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, Producer, TopicPartition
from confluent_kafka import admin as kafka_admin
from cryptography.hazmat.primitives import serialization as pem

from sandbox import LOOPBACK
from sandbox.java import Java
from sandbox.pki import Pki
from sandbox.process import Process, free_port, listens, wait_for

#: Whoever comes through a plaintext listener may do anything. Everyone else needs to be given rights.
_LISTENERS = {
    "plain": "PLAINTEXT",
    "sasl": "SASL_PLAINTEXT",
    "tls": "SSL",
    "sasltls": "SASL_SSL",
    "proxied": "PLAINTEXT",
    "controller": "PLAINTEXT",
}
USERS = ("alice", "bob")
#: A SASL session on the `sasltls` listener ends after this many seconds.
SESSION_SECONDS = 2


class Kafka:
    """An administrator's view of a running broker."""

    server: Process

    def __init__(self, java: Java, folder: Path) -> None:
        self.java, self.pki = java, Pki(folder)
        self.ports = {name: free_port() for name in _LISTENERS}
        #: What the `proxied` listener advertises. Whoever uses it puts a proxy here.
        self.proxy_port = free_port()
        #: That of each of USERS, by PLAIN and by SCRAM.
        self.password = secrets.token_hex(12)

    def address(self, listener: str = "plain") -> str:
        return f"{LOOPBACK}:{self.proxy_port if listener == 'proxied' else self.ports[listener]}"

    def settings(self, **more: Any) -> dict[str, Any]:
        """For librdkafka's clients."""
        given = {name.replace("_", "."): value for name, value in more.items()}
        return {"bootstrap.servers": self.address(), "log_level": 2, **given}

    @cached_property
    def admin(self) -> kafka_admin.AdminClient:
        return kafka_admin.AdminClient(self.settings())

    @cached_property
    def _producer(self) -> Producer:
        return Producer(self.settings(allow_auto_create_topics=False))

    def topics(self) -> set[str]:
        return set(self.admin.list_topics(timeout=30).topics)

    def create(self, partitions: int, *topics: str) -> None:
        """Returns once the broker leads every partition."""
        _results(self.admin.create_topics([kafka_admin.NewTopic(topic, partitions, 1) for topic in topics]))
        last = [TopicPartition(topic, partitions - 1) for topic in topics]
        # librdkafka remembers for minutes that a topic was unknown, so none is asked for before it is listed.
        wait_for(lambda: self.topics() >= set(topics), "the new topics", 120)
        wait_for(lambda: self._serves(last), "their leader", 120)

    def produce(self, topic: str, counts: Mapping[int, int], producer: Producer | None = None) -> None:
        """`counts` is by partition."""
        producer = self._producer if producer is None else producer
        for partition, count in counts.items():
            for number in range(count):
                producer.produce(topic, str(number).encode(), partition=partition)
        if producer.flush(60):
            raise TimeoutError(f"Kafka did not take the records for {topic}")

    def commit(self, group: str, topic: str, offsets: Mapping[int, int]) -> None:
        positions = [TopicPartition(topic, *entry) for entry in offsets.items()]
        _results(self.admin.alter_consumer_group_offsets([ConsumerGroupTopicPartitions(group, positions)]))

    def truncate(self, topic: str, starts: Mapping[int, int]) -> None:
        """Deletes the records before these offsets, as retention does."""
        _results(self.admin.delete_records([TopicPartition(topic, *entry) for entry in starts.items()]))

    def allow(self, user: str, operation: str, kind: str, name: str) -> None:
        """As in allow("alice", "DESCRIBE", "TOPIC", "orders")."""
        literal, allowed = kafka_admin.ResourcePatternType.LITERAL, kafka_admin.AclPermissionType.ALLOW
        rule = (kind, name, literal, f"User:{user}", "*", operation, allowed)
        _results(self.admin.create_acls([kafka_admin.AclBinding(*rule)]))
        wait_for(lambda: self.admin.describe_acls(kafka_admin.AclBindingFilter(*rule)).result(), "the right")

    @contextmanager
    def consumer(self, group: str, *topics: str, **settings: Any) -> Iterator[Consumer]:
        defaults = {"group_id": group, "auto_offset_reset": "earliest", "enable_auto_commit": False}
        consumer = Consumer(self.settings(**defaults | settings))
        try:
            consumer.subscribe(list(topics))
            yield consumer
        finally:
            consumer.close()

    def reported_lag(self, *groups: str) -> dict[str, int]:
        """Each group's lag, as Kafka's own kafka-consumer-groups prints it."""
        chosen = [argument for group in groups for argument in ("--group", group)]
        tool = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
        table = self.java.run(
            tool, "--bootstrap-server", self.address(), "--timeout=60000", "--describe", *chosen
        )
        rows = [row for line in table.splitlines() if len(row := line.split()) > 5 and row[5].isdecimal()]
        return {group: sum(int(row[5]) for row in rows if row[0] == group) for group in groups}

    def _serves(self, partitions: Iterable[TopicPartition]) -> bool:
        try:
            _results(self.admin.list_offsets(dict.fromkeys(partitions, kafka_admin.OffsetSpec.latest())))
        except KafkaException:
            self.topics()  # renews what it remembers
            return False
        return True


def _results(futures: Mapping[Any, Any]) -> None:
    for future in futures.values():
        future.result(120)


@contextmanager
def run_kafka(java: Java, folder: Path) -> Iterator[Kafka]:
    folder.mkdir()
    kafka, configuration = Kafka(java, folder), folder / "server.properties"
    key = pem.load_pem_private_key(kafka.pki.key.read_bytes(), None)
    pkcs8 = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    (folder / "keystore.pem").write_bytes(pkcs8 + kafka.pki.cert.read_bytes())
    configuration.write_text(_configuration(kafka, folder))
    logins = [
        f"--add-scram=SCRAM-SHA-{bits}=[name={user},password={kafka.password}]"
        for user in USERS
        for bits in (256, 512)
    ]
    cluster_id = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    java.run(
        "kafka.tools.StorageTool",
        "format",
        f"--config={configuration}",
        f"--cluster-id={cluster_id}",
        *logins,
    )
    with Process(java.command("kafka.Kafka", configuration), folder / "kafka.log") as server:
        server.wait_until(lambda: all(map(listens, kafka.ports.values())))
        kafka.server = server
        # The first commit makes the broker create its offsets topic, as on any cluster in use.
        kafka.create(1, "sandbox")
        kafka.commit("sandbox", "sandbox", {0: 0})
        try:
            yield kafka
        finally:
            # Their threads would go on dialling the port.
            vars(kafka).pop("admin", None)
            vars(kafka).pop("_producer", None)


def _configuration(kafka: Kafka, folder: Path) -> str:
    module = "org.apache.kafka.common.security"
    users = " ".join(f'user_{user}="{kafka.password}"' for user in USERS)
    scram = f"{module}.scram.ScramLoginModule required;"
    logins = {
        "plain": f"{module}.plain.PlainLoginModule required {users};",
        "scram-sha-256": scram,
        "scram-sha-512": scram,
        # Its default validator takes unsigned JWTs, and checks their subject and expiry.
        "oauthbearer": (
            f'{module}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker" '
            'unsecuredValidatorAllowableClockSkewMs="1000";'
        ),
    }
    jaas = "\n".join(
        f"listener.name.{listener}.{mechanism}.sasl.jaas.config={login}"
        for listener in ("sasl", "sasltls")
        for mechanism, login in logins.items()
    )
    return f"""
process.roles=broker,controller
node.id=1
log.dirs={folder / "data"}
controller.quorum.voters=1@{kafka.address("controller")}
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAIN
listeners={",".join(f"{name}://{LOOPBACK}:{port}" for name, port in kafka.ports.items())}
advertised.listeners={",".join(f"{name}://{kafka.address(name)}" for name in _LISTENERS)}
listener.security.protocol.map={",".join(f"{name}:{protocol}" for name, protocol in _LISTENERS.items())}
ssl.keystore.type=PEM
ssl.keystore.location={folder / "keystore.pem"}
ssl.truststore.type=PEM
ssl.truststore.location={kafka.pki.ca}
listener.name.tls.ssl.client.auth=required
ssl.principal.mapping.rules=RULE:^.*CN=([^,]*).*$/$1/
sasl.enabled.mechanisms={",".join(logins).upper()}
{jaas}
listener.name.sasltls.plain.connections.max.reauth.ms={SESSION_SECONDS * 1000}
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
auto.create.topics.enable=true
num.network.threads=1
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=4
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.index.size.max.bytes=4096
log.cleaner.enable=false
"""
