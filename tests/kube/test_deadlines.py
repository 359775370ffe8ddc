"""Requests to a server that begins its reply late, or never ends it."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from sandbox import LOOPBACK
from scaler.kube.access import Access
from scaler.kube.client import Client
from scaler.kube.errors import UnreachableError
from scaler.kube.gate import Gate

DEADLINE = 1


@asynccontextmanager
async def stalling(said):
    """Yields a request's coroutine function, and an event for when the server has said all that it will."""
    asked = asyncio.Event()

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(said)
        asked.set()
        await reader.read()
        writer.close()

    async def no_token():
        return None

    async def request():
        async with client._exchange("GET", "/version", timeout=DEADLINE) as reply:
            await reply.read()

    async with await asyncio.start_server(answer, LOOPBACK) as server:
        address = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        client = Client(None, None, Access(address, "default", no_token), Gate())
        try:
            yield request, asked
        finally:
            await client._pool.close()
            await client._probe.close()


SILENCES = pytest.mark.parametrize(
    "said", [b"", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"], ids=["head", "body"]
)


@SILENCES
async def test_a_reply_that_stalls_runs_into_the_deadline(said):
    async with stalling(said) as (request, _):
        with pytest.raises(UnreachableError, match="no answer in time"):
            await request()


@SILENCES
async def test_a_task_that_is_cancelled_as_a_freeze_ends_stays_cancelled_though_its_deadline_has_passed(said):
    async with stalling(said) as (request, asked):
        task = asyncio.create_task(request())
        await asked.wait()
        asyncio.get_running_loop().call_later(DEADLINE, task.cancel)
        time.sleep(DEADLINE + 0.1)  # noqa: ASYNC251
        await asyncio.wait([task])
        assert task.cancelled()
