"""GET requests for JSON, with a deadline, a cap on the reply and no redirects."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from typing import Any

import aiohttp
import orjson
from yarl import URL

from scalers.contract import EndpointError, Meter, Scaler, SourceError
from scalers.network import describe
from scalers.tls import Tls

MAX_REPLY_BYTES = 10_000_000
_CONCURRENCY = 8


class StatusError(SourceError):
    """The server answered, with something other than 200."""

    def __init__(self, address: str, status: int) -> None:
        super().__init__(f"{address} answered with HTTP {status}")
        self.status = status


class JsonClient:
    def __init__(self, address: str, headers: Mapping[str, str], tls: Tls | None, timeout: float) -> None:
        self._address, self._headers, self._tls, self._timeout = address, headers, tls, timeout
        self._session: aiohttp.ClientSession | None = None
        self._opening = asyncio.Lock()
        self._slots = asyncio.Semaphore(_CONCURRENCY)

    async def get(self, url: URL, meter: Meter, served: Iterable[Scaler]) -> Any:
        session = await self._open()
        status = None
        async with self._slots:
            started = time.monotonic()
            try:
                async with asyncio.timeout(self._timeout), session.get(url, allow_redirects=False) as reply:
                    status = reply.status
                    body = await self._read(reply)
            except aiohttp.ClientConnectorError as error:
                raise EndpointError(f"cannot connect to {self._address}: {describe(error)}") from None
            except (aiohttp.ClientError, OSError, UnicodeError) as error:
                raise SourceError(f"cannot read from {self._address}: {describe(error)}") from None
            finally:
                meter.http_request(served, status, time.monotonic() - started)
        if status != 200:
            raise StatusError(self._address, status)
        try:
            return orjson.loads(body)
        except orjson.JSONDecodeError:
            raise SourceError(f"the reply from {self._address} is not JSON") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _read(self, reply: aiohttp.ClientResponse) -> bytearray:
        body = bytearray()
        async for chunk in reply.content.iter_any():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise SourceError(f"the reply from {self._address} is over {MAX_REPLY_BYTES // 10**6} MB")
        return body

    async def _open(self) -> aiohttp.ClientSession:
        async with self._opening:
            if self._session is None:
                context = await self._tls.context() if self._tls else None
                self._session = aiohttp.ClientSession(
                    # Idle connections outlive the 30 s between polls.
                    connector=aiohttp.TCPConnector(ssl=context or True, keepalive_timeout=45),
                    headers=self._headers,
                    cookie_jar=aiohttp.DummyCookieJar(),
                )
            return self._session
