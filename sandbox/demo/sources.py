"""The brokers that the demo can run on, each with its example."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from sandbox.rabbitmq import publish
from sandbox.stack import Stack

ORDERS, BURST = "orders", 500
_PARTITIONS = 10


@dataclass(frozen=True)
class Source:
    #: The file in examples/.
    example: str
    publish_burst: Callable[[], None]
    #: Where a person can publish more.
    address: str


@contextmanager
def _rabbitmq(stack: Stack) -> Iterator[Source]:
    broker = stack.rabbitmq
    stack.cluster.kubectl("create", "secret", "generic", "rabbitmq", f"--from-literal=host={broker.url()}")
    with broker.channel() as channel:
        publish(channel, ORDERS, 0)
        address = f"{broker.url()} or {broker.url('http', '')}"
        yield Source("rabbitmq.yaml", lambda: publish(channel, ORDERS, BURST), address)


@contextmanager
def _kafka(stack: Stack) -> Iterator[Source]:
    kafka = stack.kafka
    kafka.create(_PARTITIONS, ORDERS)
    stack.cluster.kubectl("create", "configmap", "kafka", f"--from-literal=servers={kafka.address()}")
    burst = dict.fromkeys(range(_PARTITIONS), BURST // _PARTITIONS)
    yield Source("kafka.yaml", lambda: kafka.produce(ORDERS, burst), kafka.address())


SOURCES: dict[str, Callable[[Stack], AbstractContextManager[Source]]] = {
    "rabbitmq": _rabbitmq,
    "kafka": _kafka,
}
