"""Reads queues through the management API."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from scalers.batch import fetch_distinct
from scalers.contract import Meter, Reading, Result, SourceError
from scalers.http import Count, uncounted
from scalers.identity.renewal import Grant
from scalers.rabbitmq import channels
from scalers.rabbitmq.api import Api, Query
from scalers.rabbitmq.broker import Broker
from scalers.rabbitmq.modes import Figures, combine, measure
from scalers.rabbitmq.queues import Queue
from scalers.rabbitmq.totals import Ledger
from scalers.tracing import Holdings

if TYPE_CHECKING:
    from scalers.rabbitmq.trigger import RabbitMQ

_MAX_PAGE_SIZE = 500
#: Seconds by which a quorum queue's counts, and anything read with rates, can be out of date.
_QUORUM_LAG, _RATES_LAG = 5, 10


@dataclass(frozen=True, slots=True)
class ManagementEndpoint:
    broker: Broker
    timeout: float
    #: In place of the broker's username and password.
    tokens: Grant[str] | None = None
    cheap = False

    @property
    def address(self) -> str:
        return self.broker.address

    def connection(self) -> "ManagementConnection":
        return ManagementConnection(self.broker, self.timeout, self.tokens)

    async def holdings(self, scaler: "RabbitMQ") -> Holdings:
        connection = self.connection()
        try:
            return await connection.holdings(scaler)
        finally:
            await connection.close()


def _query(trigger: "RabbitMQ") -> Query:
    return Query(
        trigger.queue_name,
        rates=trigger.mode not in (None, "QueueLength"),
        page_size=min(trigger.page_size, _MAX_PAGE_SIZE) if trigger.use_regex else None,
    )


class ManagementConnection:
    def __init__(self, broker: Broker, timeout: float, tokens: Grant[str] | None) -> None:
        self._broker = broker
        self._api = Api(broker, timeout, tokens)
        self._ledger = Ledger()

    async def read(self, batch: Sequence["RabbitMQ"], meter: Meter) -> list[Result]:
        async def fetch(query: Query, served: list["RabbitMQ"]) -> Iterator[Result]:
            """Measures at once, so that a batch never holds all its lists together."""
            queues, results = await self._api.fetch(query, partial(meter.http_request, served)), []
            totals: list[Queue] | SourceError = queues
            if counting := [trigger for trigger in served if trigger.counts]:
                totals = await self._statistics(query, queues, partial(meter.http_request, counting))
            for trigger in served:
                result = self._measure(trigger, queues)
                if trigger.counts and isinstance(result, Reading):
                    result = self._ledger.with_arrivals(result, trigger, query, totals)
                results.append(result)
                if len(queues) > _MAX_PAGE_SIZE:
                    await asyncio.sleep(0)
            return iter(results)

        found = await fetch_distinct(batch, _query, fetch)
        return [each if isinstance(each, SourceError) else next(each) for each in found]

    async def holdings(self, trigger: "RabbitMQ") -> Holdings:
        """The queues' counts are current, and the channels' are statistics, up to 5 s old by default."""
        queues = await self._api.fetch(replace(_query(trigger), rates=False), uncounted)
        counts = [queue.unacknowledged for queue in queues]
        if None in counts:
            raise SourceError(f"{self._broker.locate(trigger.queue_name)} has no count of them")
        total = int(sum(filter(None, counts)))
        return Holdings(total, channels.holders(await self._api.channels()))

    async def close(self) -> None:
        await self._api.close()

    async def _statistics(self, query: Query, queues: list[Queue], count: Count) -> list[Queue] | SourceError:
        """A request of its own, so that the backlog stays current, and is known even if this fails."""
        try:
            if not query.rates:
                queues = await self._api.statistics(query, count)
            if lack := await self._ledger.lack(queues, partial(self._api.request, count=count)):
                return SourceError(lack)
        except SourceError as error:
            return SourceError(f"the broker's statistics cannot be read: {error}")
        return queues

    def _measure(self, trigger: "RabbitMQ", queues: list[Queue]) -> Result:
        try:
            figures = [self._figures(trigger, queue) for queue in queues]
        except SourceError as error:
            return error.with_traceback(None)
        mode = trigger.mode or "QueueLength"
        reading = measure(combine(figures, trigger.operation), mode, trigger.activation_value)
        quorum = any(queue.quorum for queue in queues)
        return replace(reading, lag=_RATES_LAG if _query(trigger).rates else _QUORUM_LAG if quorum else 0)

    def _figures(self, trigger: "RabbitMQ", queue: Queue) -> Figures:
        field = "messages_ready" if trigger.exclude_unacknowledged else "messages"
        messages, unacknowledged = getattr(queue, field), queue.unacknowledged
        if messages is None:
            name = (trigger.use_regex and queue.name) or trigger.queue_name[:255]
            raise SourceError(
                f"{self._broker.locate(name)} has no `{field}` count: "
                "it is new or down, or the broker collects no statistics"
            )
        return Figures(
            messages,
            unacknowledged=None if unacknowledged is None else int(unacknowledged),
            published=queue.published,
            delivered=queue.delivered,
            taken=0 if trigger.exclude_unacknowledged else min(unacknowledged or 0, messages),
        )
