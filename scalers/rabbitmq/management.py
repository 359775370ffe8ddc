"""Reads queues through the management API."""

import asyncio
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from yarl import URL

from scalers.batch import fetch_distinct
from scalers.contract import EndpointError, Meter, Reading, Result, SourceError
from scalers.http import Count, JsonClient, StatusError, uncounted
from scalers.identity.renewal import Grant, renewing
from scalers.limits import QUEUES, RABBITMQ_PAGES, LimitError
from scalers.rabbitmq import channels
from scalers.rabbitmq.broker import Broker
from scalers.rabbitmq.modes import Figures, combine, measure
from scalers.rabbitmq.queues import WAYS_OUT, Queue, parse_queue
from scalers.rabbitmq.totals import Ledger
from scalers.tracing import Holdings

if TYPE_CHECKING:
    from scalers.rabbitmq.trigger import RabbitMQ

_MAX_PAGE_SIZE = 500
_LIST_ATTEMPTS = 3
#: Seconds by which a quorum queue's counts, and anything read with rates, can be out of date.
_QUORUM_LAG, _RATES_LAG = 5, 10

_COUNTS = "name,type,messages,messages_ready,messages_unacknowledged"
# Without statistics the broker does far less work, and its counts are current instead of up to 10 s old.
_WITHOUT_RATES = {"disable_stats": "true", "enable_queue_totals": "true", "columns": _COUNTS}
_STATISTICS = ("publish_details.rate", "deliver_get_details.rate", "publish", *WAYS_OUT)
_WITH_RATES = {"columns": ",".join((_COUNTS, *(f"message_stats.{each}" for each in _STATISTICS)))}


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


@dataclass(frozen=True, slots=True)
class _Query:
    name: str
    rates: bool
    #: Set when `name` is a pattern.
    page_size: int | None


def _query(trigger: "RabbitMQ") -> _Query:
    return _Query(
        trigger.queue_name,
        rates=trigger.mode not in (None, "QueueLength"),
        page_size=min(trigger.page_size, _MAX_PAGE_SIZE) if trigger.use_regex else None,
    )


class ManagementConnection:
    def __init__(self, broker: Broker, timeout: float, tokens: Grant[str] | None) -> None:
        self._broker = broker
        self._token = renewing(tokens) if tokens else None
        login = b64encode(f"{broker.username}:{broker.password or ''}".encode()).decode()
        headers = {"Authorization": f"Basic {login}"} if broker.username and not tokens else {}
        self._client = JsonClient(broker.address, headers, broker.tls, timeout)
        self._api = f"{broker.address}{quote(broker.prefix, safe='/%')}/api"
        self._vhost = _segment(broker.vhost)
        self._ledger = Ledger()

    async def read(self, batch: Sequence["RabbitMQ"], meter: Meter) -> list[Result]:
        async def fetch(query: _Query, served: list["RabbitMQ"]) -> Iterator[Result]:
            """Measures at once, so that a batch never holds all its lists together."""
            queues, results = await self._fetch(query, partial(meter.http_request, served)), []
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
        queues = await self._fetch(replace(_query(trigger), rates=False), uncounted)
        counts = [queue.unacknowledged for queue in queues]
        if None in counts:
            raise SourceError(f"{self._broker.locate(trigger.queue_name)} has no count of them")
        total = int(sum(filter(None, counts)))
        try:
            listed = await self._request(
                f"vhosts/{self._vhost}/channels?columns={channels.COLUMNS}", uncounted
            )
        except StatusError:
            # A broker that collects no statistics lists no channels. While nothing is held, that is no loss.
            listed = []
        return Holdings(total, channels.holders(listed))

    async def close(self) -> None:
        await self._client.aclose()

    async def _fetch(self, query: _Query, count: Count) -> list[Queue]:
        try:
            if query.page_size:
                return await self._matches(query, count)
            return [parse_queue(await self._get(f"/{_segment(query.name)}", query, count))]
        except StatusError as error:
            raise self._explain(error, query) from None

    async def _statistics(
        self, query: _Query, queues: list[Queue], count: Count
    ) -> list[Queue] | SourceError:
        """A request of its own, so that the backlog stays current, and is known even if this fails."""
        try:
            if not query.rates:
                queues = await (self._list if query.page_size else self._fetch)(
                    replace(query, rates=True), count
                )
            if lack := await self._ledger.lack(queues, partial(self._request, count=count)):
                return SourceError(lack)
        except SourceError as error:
            return SourceError(f"the broker's statistics cannot be read: {error}")
        return queues

    async def _get(self, path: str, query: _Query, count: Count, **options: object) -> Any:
        arguments = urlencode(
            {**options, **(_WITH_RATES if query.rates else _WITHOUT_RATES)}, quote_via=quote
        )
        return await self._request(f"queues/{self._vhost}{path}?{arguments}", count)

    async def _request(self, path: str, count: Count) -> Any:
        headers = {"Authorization": f"Bearer {await self._token.get()}"} if self._token else None
        return await self._client.request(
            "GET", URL(f"{self._api}/{path}", encoded=True), headers, count=count
        )

    async def _matches(self, query: _Query, count: Count) -> list[Queue]:
        queues = await self._list(query, count)
        if not query.rates or all(queue.messages is not None for queue in queues):
            return queues
        # A queue has no statistics for its first seconds, but it can be counted. Where queues come and
        # go, there is nearly always such a one.
        rates = {queue.name: queue for queue in queues}
        return [
            rated._replace(
                messages=each.messages, messages_ready=each.messages_ready, unacknowledged=each.unacknowledged
            )
            if (rated := rates.get(each.name))
            else each
            for each in await self._list(replace(query, rates=False), count)
        ]

    async def _list(self, query: _Query, count: Count) -> list[Queue]:
        # A queue that goes between two pages moves another onto a page already read, and so out of the sum.
        for _ in range(_LIST_ATTEMPTS):
            if (queues := await self._list_once(query, count)) is not None:
                return queues
        raise SourceError(f"the queues that match `{query.name}` keep changing between pages: raise pageSize")

    async def _list_once(self, query: _Query, count: Count) -> list[Queue] | None:
        """None if the set of queues changed on the way."""
        options = {"name": query.name, "use_regex": "true", "sort": "name", "page_size": query.page_size}
        queues: list[Queue] = []
        totals, subject = set(), f"the list of queues that match `{query.name[:64]}`"
        page = 0
        while True:
            page += 1
            try:
                reply = await self._get("", query, count, page=page, **options)
            except StatusError as error:
                if error.status == 400 and page > 1:
                    return None
                raise
            match reply:
                case {"items": list(items), "page_count": int(pages)}:
                    QUEUES.check(subject, len(queues) + len(items), varies=True)
                    queues += map(parse_queue, items)
                    totals.add(str(reply.get("filtered_count")))
                case _:
                    raise SourceError(f"the reply from {self._broker.address} is not a page of queues")
            if page >= pages:
                return queues if len(totals) == 1 else None
            if pages > RABBITMQ_PAGES.most:
                raise LimitError(f"{subject} {RABBITMQ_PAGES.fault(pages, varies=True)}; raise pageSize")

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

    def _explain(self, error: StatusError, query: _Query) -> SourceError:
        broker = self._broker
        doubt = f", or the management API is not under {broker.prefix}/api" if broker.prefix else ""
        match error.status:
            case 401 if self._token:
                self._token.refused()
                return EndpointError(
                    f"{broker.address} refused the token: check its audience, and that its scopes give "
                    f"a management tag and permissions in vhost `{broker.vhost}`"
                )
            case 401:
                return EndpointError(
                    f"{broker.address} refused the login: check the username and password, and that the user "
                    f"has a management tag and permissions in vhost `{broker.vhost}`"
                )
            case 404 if query.page_size:
                return SourceError(f"vhost `{broker.vhost}` on {broker.address} does not exist{doubt}")
            case 404:
                return SourceError(f"{broker.locate(query.name)} does not exist{doubt}")
            case 400 if query.page_size:
                return SourceError(f"{broker.address} refused `{query.name}` as a regular expression")
            case 429 | 502 | 503:
                return EndpointError(str(error))
            case _:
                return error


def _segment(name: str) -> str:
    escaped = quote(name, safe="")
    return escaped if name.strip(".") else escaped.replace(".", "%2E")
