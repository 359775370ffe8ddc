"""A pod's process in the soak. It outlasts its connections, dies at once when told to, and keeps a ledger.

A Deployment's pod follows the example's handshake. A Job's, with ONCE set, ends after one look at the queue.
"""

import os
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import AMQPError


def main() -> None:
    # Pods run in examples/.
    from handshake import Pod

    once, queue = "ONCE" in os.environ, os.environ["QUEUE"]
    claim = (lambda: nullcontext(True)) if once else Pod().busy
    while True:
        with suppress(AMQPError, OSError):
            channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
            while True:
                if channel.queue_declare(queue, passive=True).method.message_count:
                    with claim() as may_work:
                        if may_work:
                            _work(channel, queue)
                if once:
                    return
                time.sleep(0.5)
        time.sleep(1)


def _work(channel: BlockingChannel, queue: str) -> None:
    delivery, _, body = channel.basic_get(queue)
    if delivery:
        began, seconds = time.time(), float(body or 0)
        entry = f"{os.environ['POD_NAME']} {began} {began + seconds}\n"
        with Path(os.environ["LEDGER"]).open("a", buffering=1) as ledger:
            # Once as it begins, and once more when it is done.
            ledger.write(entry)
            time.sleep(seconds)
            ledger.write(entry)
        channel.basic_ack(delivery.delivery_tag or 0)


if __name__ == "__main__":
    main()
