"""/metrics, /healthz, /readyz and /explain.

They are served by threads: a scrape then holds up no poll, and a stalled event loop can still be reported.
"""

import asyncio
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import orjson
import structlog
from prometheus_client import MetricsHandler

from scaler.telemetry import metrics
from scaler.telemetry.board import Board
from scaler.telemetry.explain import explain

STALL_SECONDS = 10


async def beat(board: Board) -> None:
    while True:
        board.heartbeat = time.monotonic()
        await asyncio.sleep(1)


@contextmanager
def serve(board: Board, host: str, port: int) -> Iterator[int]:
    """Yields the port. Raises OSError if the address can't be bound."""

    class Handler(_Handler):
        registry = metrics.registry(board)
        source = board

    class Server(_Server):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    with Server((host, port), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.25,), name="http", daemon=True)
        thread.start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
            thread.join()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(error := sys.exception(), OSError):  # a client that hangs up is not news
            structlog.get_logger().error("cannot answer an HTTP request", exc_info=error)


class _Handler(MetricsHandler):
    source: Board
    timeout = 10

    def do_GET(self) -> None:  # noqa: N802
        url = urlsplit(self.path)
        match url.path:
            case "/metrics":
                super().do_GET()
            case "/healthz":
                stalled = time.monotonic() - self.source.heartbeat
                self._verdict(stalled < STALL_SECONDS, f"the event loop has not run for {stalled:.0f} s")
            case "/readyz":
                fault = self.source.fault
                self._verdict(self.source.synced and not fault, fault or "the caches have not synced yet")
            case "/explain":
                query = dict(parse_qsl(url.query))
                document = explain(self.source, query.get("namespace"), query.get("name"))
                options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
                self._reply(200, orjson.dumps(document, option=options), "application/json")
            case _:
                self._reply(404, b"there is /metrics, /healthz, /readyz and /explain\n")

    def _verdict(self, good: bool, otherwise: str) -> None:
        self._reply(200 if good else 503, b"ok\n" if good else f"{otherwise}\n".encode())

    def _reply(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
