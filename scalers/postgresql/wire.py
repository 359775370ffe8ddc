"""Stands between the network and asyncpg, which trusts a server more than a shared daemon may.

It spins for ever on a message whose length is 0, keeps all of a row or an error in memory, and hashes a
password as often as it is asked to, all on the event loop.
"""

import asyncio
import re
import ssl
import struct
from collections.abc import Callable
from typing import Any

from scalers.limits import SQL_REPLY

#: PostgreSQL's default is 4,096.
_MOST_ITERATIONS = 200_000
OVERSIZED = f"sent a reply that {SQL_REPLY.fault()}"
_HEAD = struct.Struct("!cI")
_SSL_REQUEST = struct.pack("!II", 8, 80877103)
#: The kinds of an authentication message.
_KERBEROS, _SCRAM_CHALLENGE = (7, 8, 9), 11


class NoTlsError(ConnectionError):
    """The server says that it has none."""


class Wire:
    """Passes for the event loop in `asyncpg.connect`, and so makes its connection, TLS included."""

    def __init__(self, context: ssl.SSLContext | None, *, direct: bool) -> None:
        #: Why it hung up, if it did. It follows the server's name.
        self.fault: str | None = None
        #: Bytes since this was last set to 0.
        self.received = 0
        self._context, self._direct = context, direct
        self._loop = asyncio.get_running_loop()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loop, name)

    async def create_connection(
        self, factory: Callable[[], asyncio.Protocol], host: str, port: int
    ) -> tuple[asyncio.Transport, asyncio.Protocol]:
        transport, opening = await self._loop.create_connection(_Opening, host, port)
        try:
            if self._context:
                if not self._direct:
                    transport.write(_SSL_REQUEST)
                    await opening.heard.wait()
                    if opening.answer != b"S":
                        raise NoTlsError if opening.answer == b"N" else ConnectionError
                secured = await self._loop.start_tls(transport, opening, self._context, server_hostname=host)
                transport = secured or transport
            if transport.is_closing():
                raise ConnectionError
        except BaseException:
            transport.abort()
            raise
        protocol = factory()
        transport.set_protocol(_Checked(self, protocol, transport))
        protocol.connection_made(transport)
        return transport, protocol


class _Opening(asyncio.Protocol):
    def __init__(self) -> None:
        self.answer, self.heard = b"", asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.answer = data
        self.heard.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.heard.set()


class _Checked(asyncio.Protocol):
    """Hands on whole messages only."""

    def __init__(self, wire: Wire, protocol: asyncio.Protocol, transport: asyncio.Transport) -> None:
        self._wire, self._protocol, self._transport = wire, protocol, transport
        self._buffer = bytearray()

    def data_received(self, data: bytes) -> None:
        self._wire.received += len(data)
        self._buffer += data
        while len(self._buffer) >= _HEAD.size and not self._transport.is_closing():
            kind, length = _HEAD.unpack_from(self._buffer)
            if length < 4 or not (kind.isalnum() and length <= 2**30):
                self._hang_up("speaks another protocol")
            elif max(length, self._wire.received) > SQL_REPLY.most:
                self._hang_up(OVERSIZED)
            elif len(self._buffer) <= length:
                return
            else:
                message = bytes(self._buffer[: length + 1])
                del self._buffer[: length + 1]
                if kind == b"R" and (fault := _unfit(message[_HEAD.size :])):
                    self._hang_up(fault)
                else:
                    self._protocol.data_received(message)

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)

    def _hang_up(self, fault: str) -> None:
        self._wire.fault = fault
        self._transport.abort()


def _unfit(request: bytes) -> str | None:
    kind = int.from_bytes(request[:4])
    if kind in _KERBEROS:
        return "asks for Kerberos, which is not supported"
    counts = re.findall(rb",i=0*(\d{1,9})", request) if kind == _SCRAM_CHALLENGE else []
    if any(int(count) > _MOST_ITERATIONS for count in counts):
        return f"asks for more than {_MOST_ITERATIONS} SCRAM iterations"
    return None
