"""A pool of connections to the API server."""

import json
import ssl
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import urlencode

import aiohttp

from scaler.kube.access import Access
from scaler.kube.errors import ConfigError, one_line
from scaler.kube.resources import Json
from scalers.http import NO_TIMEOUT


class Transport:
    def __init__(self, access: Access, before_sending: Callable[..., Awaitable[None]]) -> None:
        """`before_sending` is called when a request has a connection and its body is about to be written."""
        self._access = access
        hooks = aiohttp.TraceConfig()
        hooks.on_request_chunk_sent.append(before_sending)
        # Watches hold a connection each, so the pool has no limit; requests are limited by the client.
        connector = aiohttp.TCPConnector(limit=0, ssl=access.tls or _tls(access))
        self._session = aiohttp.ClientSession(connector=connector, trace_configs=[hooks], timeout=NO_TIMEOUT)

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: Json | None,
    ) -> aiohttp.ClientResponse:
        return await self._session.request(
            method,
            self._access.server + path + (f"?{urlencode(query)}" if query else ""),
            headers=headers,
            data=None if body is None else json.dumps(body),
            allow_redirects=self._access.tls is None,
            proxy=self._access.proxy or None,
            server_hostname=self._access.server_name or None,
        )

    async def close(self) -> None:
        await self._session.close()


def _tls(access: Access) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=access.ca_file)
        if access.cert_file:
            context.load_cert_chain(access.cert_file, access.key_file)
    except OSError as error:
        raise ConfigError(f"cannot load the cluster's certificates: {one_line(error)}") from None
    # Python 3.13 would refuse the CAs of clusters that are some years old.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not access.verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
