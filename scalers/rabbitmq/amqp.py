"""Counts ready messages with passive declares, which neither create nor consume a queue."""

import asyncio
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aiormq import exceptions as amqp

from scalers.batch import fetch_distinct
from scalers.contract import EndpointError, Meter, Result, SourceError
from scalers.limits import LimitError
from scalers.network import describe
from scalers.rabbitmq.broker import Broker
from scalers.rabbitmq.link import Link
from scalers.rabbitmq.modes import Figures, measure

if TYPE_CHECKING:
    from scalers.rabbitmq.trigger import RabbitMQ

TIMEOUT = 5
#: The library loses the connection when more than 10 channels are closed at once.
_CHANNELS = 8

_REFUSALS: dict[type[Exception], str] = {
    amqp.ChannelNotFoundEntity: "does not exist, or its node is down",
    amqp.ChannelAccessRefused: "is off limits: the user needs a permission on it",
    amqp.ChannelLockedResource: "is exclusive to another connection: read it through an http:// host",
}


@dataclass(frozen=True, slots=True)
class AmqpEndpoint:
    broker: Broker
    cheap = True

    @property
    def address(self) -> str:
        return self.broker.address

    def connection(self) -> "AmqpConnection":
        return AmqpConnection(self.broker)


class AmqpConnection:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._context: ssl.SSLContext | None = None
        self._link: Link | None = None
        self._connecting = asyncio.Lock()
        self._refusal: EndpointError | None = None
        self._numbers: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for number in range(_CHANNELS, 0, -1):
            self._numbers.put_nowait(number)

    async def read(self, batch: Sequence["RabbitMQ"], meter: Meter) -> list[Result]:
        counts = await fetch_distinct(
            batch, lambda trigger: trigger.queue_name, lambda queue, _: self._count(queue, meter)
        )
        return [
            count
            if isinstance(count, SourceError)
            else measure(Figures(count), "QueueLength", trigger.activation_value)
            for trigger, count in zip(batch, counts, strict=True)
        ]

    async def close(self) -> None:
        if self._link:
            await self._drop(self._link)

    async def _count(self, queue: str, meter: Meter, *, retry: bool = True) -> int:
        link = await self._connected()
        number = await self._numbers.get()
        meter.request()
        try:
            async with asyncio.timeout(TIMEOUT):
                return await link.count(queue, number)
        except amqp.ChannelClosed as error:
            refusal = _REFUSALS.get(type(error), "cannot be inspected")
            raise SourceError(f"{self._broker.locate(queue)} {refusal}") from None
        except TimeoutError:
            # The queue may be stuck or the connection dead; the next read's new connection tells which.
            await self._drop(link)
            raise SourceError(f"no answer in {TIMEOUT} s about {self._broker.locate(queue)}") from None
        except Exception as error:  # a dying connection surfaces as half a dozen unrelated types
            await self._drop(link)
            if link.excess:
                raise LimitError(f"the reply from {self._broker.address} {link.excess}") from None
            if not retry:
                raise SourceError(f"cannot read {self._broker.locate(queue)}: {describe(error)}") from None
        finally:
            self._numbers.put_nowait(number)
        return await self._count(queue, meter, retry=False)

    async def _connected(self) -> Link:
        earlier = self._refusal
        async with self._connecting:
            if self._link and self._link.usable:
                return self._link
            if self._refusal and self._refusal is not earlier:
                # An attempt failed while this caller waited for it.
                raise EndpointError(str(self._refusal))
            await self.close()
            if self._broker.tls and not self._context:
                self._context = await self._broker.tls.context()
            link = self._link = Link(self._broker, self._context)
            try:
                async with asyncio.timeout(TIMEOUT):
                    await link.connect()
            except Exception as error:
                await self._drop(link)
                self._refusal = EndpointError(self._describe_refusal(error, link))
                raise self._refusal from None
            return link

    async def _drop(self, link: Link) -> None:
        if self._link is link:
            self._link = None
            await link.end()

    def _describe_refusal(self, error: Exception, link: Link) -> str:
        address = self._broker.address
        if link.excess:
            return f"{address} speaks another protocol, or its reply {link.excess}"
        if link.dialed and isinstance(error, TimeoutError):
            return f"{address} is open but gives no answer in time: it is stalled, or speaks another protocol"
        if isinstance(error, amqp.ProbableAuthenticationError) or "ACCESS_REFUSED" in str(error):
            return f"{address} refused the login: check the username and password, or the client certificate"
        if isinstance(error, amqp.AuthenticationError):
            return f"{address} does not offer this kind of login: a certificate alone needs SASL EXTERNAL"
        if "NOT_ALLOWED" in str(error) or "Connection.Close" in str(error):
            return (
                f"{address} refused vhost `{self._broker.vhost}`: it is missing, full, or closed to the user"
            )
        return f"cannot connect to {address}: {describe(error)}"
