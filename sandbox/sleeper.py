"""A pod's process that sleeps for each message. It imports one small client, so that dozens start quickly.

With RabbitMQ it takes one message at a time. With Kafka it commits every 5 s, as clients do by default.
"""

import os
import signal
import time
from collections.abc import Iterator

_stop: list[int] = []


def _from_rabbitmq(url: str, queue: str) -> Iterator[None]:
    import pika

    with pika.BlockingConnection(pika.URLParameters(url)) as connection:
        channel = connection.channel()
        channel.basic_qos(prefetch_count=1)
        for delivery, _, _ in channel.consume(queue, inactivity_timeout=0.5):
            if delivery:
                yield
                channel.basic_ack(delivery.delivery_tag or 0)
            if _stop:
                return


def _from_kafka(servers: str, topic: str, group: str) -> Iterator[None]:
    from confluent_kafka import Consumer

    consumer = Consumer({"bootstrap.servers": servers, "group.id": group, "auto.offset.reset": "earliest"})
    consumer.subscribe([topic])
    while not _stop:
        if (message := consumer.poll(0.5)) is not None and not message.error():
            yield
    consumer.close()


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: _stop.append(number))
    env = os.environ
    if "AMQP_URL" in env:
        messages = _from_rabbitmq(env["AMQP_URL"], env["QUEUE"])
    else:
        messages = _from_kafka(env["KAFKA_SERVERS"], env["TOPIC"], env["GROUP"])
    for _ in messages:
        time.sleep(float(env["SECONDS_PER_MESSAGE"]))


if __name__ == "__main__":
    main()
