"""A pod's process for measuring protection: it dies at once when told to, and writes down what it began.

SIGNAL says how it shows that it is busy: by the example's label handshake, by a probe, or not at all.
"""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pika

PROBE_PORT = 8080
IDLE, BEGUN, DONE = "idle", "begun", "done"

_working = threading.Event()


class _Probe(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"busy": true}' if _working.is_set() else b'{"busy": false}')

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    name, address, queue = os.environ["POD_NAME"], os.environ["POD_IP"], os.environ["QUEUE"]
    if os.environ["SIGNAL"] == "probe":
        threading.Thread(target=HTTPServer((address, PROBE_PORT), _Probe).serve_forever, daemon=True).start()
    claim = _claims(os.environ["SIGNAL"] == "label")
    socket.socket = sockets_from(address)  # type: ignore[misc]
    connection = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"]))
    channel = connection.channel()
    with Path(os.environ["LEDGER"]).open("a", buffering=1) as ledger:
        ledger.write(f"{name} {IDLE}\n")
        while True:
            if channel.queue_declare(queue, passive=True).method.message_count:
                with claim() as may_work:
                    _working.set()
                    delivery, _, body = channel.basic_get(queue) if may_work else (None, None, None)
                    if delivery and delivery.redelivered:
                        # It has been counted, and an unprotected task could be interrupted for ever.
                        channel.basic_ack(delivery.delivery_tag or 0)
                    elif delivery:
                        ledger.write(f"{name} {BEGUN}\n")
                        connection.sleep(float(body or 0))
                        ledger.write(f"{name} {DONE}\n")
                        channel.basic_ack(delivery.delivery_tag or 0)
                        continue
            _working.clear()
            connection.sleep(0.2)


def _claims(labelled: bool) -> Callable[[], AbstractContextManager[bool]]:
    if not labelled:
        return lambda: nullcontext(True)
    # Pods run in examples/.
    from handshake import Pod

    return Pod().busy


def sockets_from(address: str) -> type[socket.socket]:
    """A real pod's connections come from its own IP. On loopback, that has to be asked for."""

    class Bound(socket.socket):
        def connect(self, peer: Any) -> None:
            self.bind((address, 0))
            super().connect(peer)

    return Bound


if __name__ == "__main__":
    main()
