"""One connection to one broker: aiokafka's, with its sharp edges covered.

Only this module and `requests` import aiokafka, whose low-level classes are not public.
"""

import asyncio
import ssl
from collections.abc import Callable
from typing import Any

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, ScramAuthenticator
from aiokafka.protocol.metadata import MetadataRequest

from scalers.contract import SourceError
from scalers.kafka.login import Bearer, Login, MskIam, Password
from scalers.kafka.terms import Address, MovedError
from scalers.network import describe

TIMEOUT = 5
MAX_REPLY_BYTES = 10_000_000
#: A broker answers a connection's requests one by one, so a longer line would only run into the deadline.
_PIPELINE = 50
#: Kafka allows up to 16,384.
_MAX_SCRAM_ITERATIONS = 100_000
#: How a TLS alert begins, which is what a TLS listener answers to plain text.
_TLS_ALERT = b"\x15\x03"


class Link:
    def __init__(self, address: Address, context: ssl.SSLContext | None, login: Login | None) -> None:
        self.address = address
        self._secure, self._login = context is not None, login
        self._wire = _Wire(address, context, login)
        self._slots = asyncio.Semaphore(_PIPELINE)

    @property
    def usable(self) -> bool:
        return bool(self._wire.connected())

    async def connect(self) -> Any:
        """Returns the cluster's metadata, without topics. Asking for it shows whether a login is needed."""
        if isinstance(self._login, Bearer | MskIam):
            self._wire.token = await self._login.token(self.address.host)
        try:
            async with asyncio.timeout(TIMEOUT):
                await self._wire.connect()
                reply = await self._wire.send(MetadataRequest([], allow_auto_topic_creation=False))
            if reply.API_VERSION < 4:
                raise SourceError(f"{self.address} is older than Kafka 0.11, and would create topics")
        except BaseException as error:
            self.close()
            if isinstance(error, SourceError) or not isinstance(error, Exception):
                raise
            raise SourceError(self._refusal(error)) from None
        return reply

    async def ask(self, request: Any) -> Any:
        async with self._slots:
            try:
                return await self._wire.send(request)
            except TimeoutError:
                self._wire.silent = True
            except (errors.IncompatibleBrokerVersion, NotImplementedError):
                raise SourceError(f"{self.address} speaks no version of a request that we need") from None
            except errors.KafkaError as error:
                if isinstance(error.__cause__, SourceError):
                    raise SourceError(str(error.__cause__)) from None
            self.close()
            if self._wire.silent:
                raise SourceError(f"the broker {self.address} gave no answer in {TIMEOUT} s")
            raise MovedError(f"the broker {self.address} closed the connection")

    def close(self) -> None:
        self._wire.abort()

    def _refusal(self, error: Exception) -> str:
        address, login = self.address, self._login
        if login and isinstance(error, errors.SaslAuthenticationFailed):
            if not isinstance(login, Password):
                login.refused()
            return f"{address} refused the login: {login.advice}"
        if login and isinstance(error, errors.UnsupportedSaslMechanismError):
            return f"{address} does not offer SASL {login.mechanism}: check `sasl`"
        if isinstance(error, errors.IllegalSaslStateError):
            return f"{address} takes no SASL login on this port: check the port, or remove `sasl`"
        if isinstance(error.__cause__, SourceError):
            return str(error.__cause__)
        if isinstance(error, errors.KafkaConnectionError | ConnectionResetError):
            if self._wire.greeted and not login:
                return f"{address} closed the connection, as a broker does that needs a login: set `sasl`"
            if not self._wire.greeted:
                doubt = (
                    "needs a client certificate that it trusts, or has no TLS"
                    if self._secure
                    else "needs TLS"
                )
                return f"{address} closed the connection: it may be no Kafka broker, or one that {doubt}"
        return f"cannot connect to {address}: {describe(error)}"


class _Wire(AIOKafkaConnection):  # type: ignore[misc]
    def __init__(self, address: Address, context: ssl.SSLContext | None, login: Login | None) -> None:
        super().__init__(
            *address,
            client_id="event-scaler",
            request_timeout_ms=TIMEOUT * 1000,
            ssl_context=context,
            security_protocol=("SASL_" if login else "") + ("SSL" if context else "PLAINTEXT"),
            sasl_plain_username=login.username if isinstance(login, Password) else None,
            sasl_plain_password=login.password if isinstance(login, Password) else None,
        )
        # Set here, since the constructor would insist on a token provider of the library's kind.
        self._sasl_mechanism = login and login.mechanism
        self._extensions = login.extensions if isinstance(login, Bearer) else ()
        self.token = ""
        self.silent = False

    @property
    def greeted(self) -> bool:
        return bool(self._versions)

    def abort(self) -> None:
        """A polite close would keep the socket of a silent broker."""
        if self._writer:
            self._writer.transport.abort()
        self.close()

    def authenticator_oauth(self) -> "_OAuth":
        return _OAuth(self.token, self._extensions)

    def authenticator_scram(self) -> "_Scram":
        return _Scram(
            loop=self._loop,
            sasl_plain_username=self._sasl_plain_username,
            sasl_plain_password=self._sasl_plain_password,
            sasl_mechanism=self._sasl_mechanism,
        )

    async def _read(self, _: Callable[[], object]) -> None:
        """The library's own takes a reply of any size."""
        reader, address = self._reader, Address(self.host, self.port)
        while True:
            prefix = await reader.readexactly(4)
            if prefix.startswith(_TLS_ALERT):
                raise SourceError(f"{address} expects TLS: set tls to enable")
            if (size := int.from_bytes(prefix)) > MAX_REPLY_BYTES:
                raise SourceError(f"the reply from {address} is not Kafka's, or is over 10 MB")
            self._handle_frame(await reader.readexactly(size))


class _OAuth:
    """RFC 7628. The library's own takes a refusal for success."""

    def __init__(self, token: str, extensions: tuple[tuple[str, str], ...]) -> None:
        pairs = (("auth", f"Bearer {token}"), *extensions)
        self._message = "n,,\x01" + "".join(f"{key}={value}\x01" for key, value in pairs) + "\x01"

    async def step(self, challenge: bytes | None) -> tuple[bytes, bool] | None:
        if challenge:
            raise errors.SaslAuthenticationFailed
        return (self._message.encode(), True) if challenge is None else None


class _Scram(ScramAuthenticator):  # type: ignore[misc]
    def create_salted_password(self, salt: bytes, iterations: int) -> None:
        # The server picks the number, and could otherwise occupy a thread for hours.
        if iterations > _MAX_SCRAM_ITERATIONS:
            raise errors.SaslAuthenticationFailed
        super().create_salted_password(salt, iterations)
