"""A consumer that takes one message at a time, and finishes it before it stops."""

import os
import signal
import threading
import time

import pika

stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    channel = connection.channel()
    channel.basic_qos(prefetch_count=1)
    for delivery, _properties, _body in channel.consume(os.environ["QUEUE"], inactivity_timeout=0.5):
        if delivery and delivery.delivery_tag:
            time.sleep(float(os.environ["SECONDS_PER_MESSAGE"]))
            channel.basic_ack(delivery.delivery_tag)
        if stopping.is_set():
            break
