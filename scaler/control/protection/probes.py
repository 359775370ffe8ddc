"""Asks pods whether they are busy."""

import asyncio
from collections.abc import Iterable

import aiohttp
import orjson
from yarl import URL

from scaler.api.policy import Probe
from scaler.targets.pods import Pod
from scalers.http import NO_TIMEOUT
from scalers.network import describe

_AT_ONCE = 64
_MAX_REPLY_BYTES = 4096
_SAYS_BUSY = "its probe says so"
_WORDS = {b"true": True, b"busy": True, b"false": False, b"idle": False}


async def probe(settings: Probe, pods: Iterable[Pod]) -> dict[str, str]:
    """By uid, why each busy one is."""
    slots = asyncio.Semaphore(_AT_ONCE)
    causes: dict[str, str] = {}

    async def ask(pod: Pod) -> None:
        async with slots:
            if cause := await _ask(session, settings, pod):
                causes[pod.subject.uid] = cause

    # No proxy, and no connection that could outlast a pod and reach the next one with its address.
    connector = aiohttp.TCPConnector(force_close=True)
    async with aiohttp.ClientSession(
        connector=connector, auto_decompress=False, timeout=NO_TIMEOUT
    ) as session:
        await asyncio.gather(*map(ask, pods))
    return causes


async def _ask(session: aiohttp.ClientSession, settings: Probe, pod: Pod) -> str | None:
    port = settings.port if isinstance(settings.port, int) else dict(pod.ports).get(settings.port)
    if port is None or not pod.addresses:
        return f"it has no port named {settings.port} to probe" if port is None else "it has no IP to probe"
    path, _, query = settings.path.partition("?")
    url = URL.build(
        scheme="http", authority=URL.build(host=pod.addresses[0], port=port).raw_authority, encoded=True
    ).with_path(path, encoded=True)
    try:
        async with (
            asyncio.timeout(settings.timeout_seconds),
            session.get(
                url.with_query(query), allow_redirects=False, skip_auto_headers=["Accept-Encoding"]
            ) as reply,
        ):
            body = b""
            while len(body) < _MAX_REPLY_BYTES and (chunk := await reply.content.read(_MAX_REPLY_BYTES)):
                body += chunk
    except (aiohttp.ClientError, OSError) as error:
        return f"its probe fails: {describe(error)}"
    if reply.status != 200:
        return f"its probe answers HTTP {reply.status}"
    busy = _understand(body)
    return "its probe answers neither busy nor idle" if busy is None else _SAYS_BUSY if busy else None


def _understand(body: bytes) -> bool | None:
    try:
        match orjson.loads(body):
            case {"busy": bool(busy)}:
                return busy
    except orjson.JSONDecodeError:
        pass
    return _WORDS.get(body.strip().lower())
