"""A consumer of long tasks whose pod is never removed in the middle of one. Each message is its seconds."""

import os
import signal
import sys

import pika
from handshake import Pod


def main() -> None:
    # The pod is only ever deleted between tasks, so there is nothing to wait for.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    pod, queue = Pod(), os.environ["QUEUE"]
    connection = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"]))
    channel = connection.channel()
    while True:
        # Looking first spares the API server two writes for each empty poll.
        if channel.queue_declare(queue, passive=True).method.message_count:
            with pod.busy() as may_work:
                # Taken only now: a prefetched message would be work in hand with no label.
                delivery, _, body = channel.basic_get(queue) if may_work else (None, None, None)
                if delivery:
                    connection.sleep(float(body or 0))
                    channel.basic_ack(delivery.delivery_tag or 0)
                    continue
        connection.sleep(0.5)


main()
