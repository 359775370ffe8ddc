"""Starts the watches and the listener, and stops them."""

import asyncio
import logging
import signal
import socket

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from scaler import __version__
from scaler.decide.storage.strategy import Strategy
from scaler.extender.advisor import Advisor
from scaler.extender.routes import Routes
from scaler.kube.client import Client
from scaler.storage.inventory import Inventory

#: Seconds for requests that are under way at a stop.
_DRAIN = 1

log = structlog.get_logger()


class ListenError(Exception):
    """One line for the person who started the extender."""


async def serve(kubeconfig: str | None, host: str, port: int, strategy: Strategy) -> None:
    """Returns after SIGTERM or SIGINT. It listens at once, also while the API server is away."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    with _listen(host, port) as listener:
        async with Client.open(kubeconfig) as client, asyncio.TaskGroup() as tasks:
            guard = tasks.create_task(client.guard_connections())
            advisor = Advisor(Inventory(client, tasks), strategy)
            # The scheduler packs nothing, and a packed body could unpack to any size.
            runner = web.AppRunner(
                Routes(advisor).application(), access_log=None, auto_decompress=False, shutdown_timeout=_DRAIN
            )
            await runner.setup()
            await web.SockSite(runner, listener).start()
            listen = f"{host}:{listener.getsockname()[1]}"
            log.info(
                "started", version=__version__, server=client.server, listen=listen, strategy=str(strategy)
            )
            await stop.wait()
            await runner.cleanup()
            advisor.stop()
            guard.cancel()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise ListenError(f"cannot listen on {host}:{port}: {cause}; change --listen") from None


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp answers what is not HTTP with 400 and the cause, and would also log a traceback each time."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
