"""The requests to the management API: pages, logins, and what a refusal means."""

from base64 import b64encode
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlencode

from yarl import URL

from scalers.contract import EndpointError, SourceError
from scalers.http import Count, JsonClient, StatusError, uncounted
from scalers.identity.renewal import Grant, renewing
from scalers.limits import QUEUES, RABBITMQ_PAGES, LimitError
from scalers.rabbitmq.broker import Broker
from scalers.rabbitmq.channels import COLUMNS
from scalers.rabbitmq.queues import WAYS_OUT, Queue, parse_queue

_LIST_ATTEMPTS = 3

_COUNTS = "name,type,messages,messages_ready,messages_unacknowledged"
# Without statistics the broker does far less work, and its counts are current instead of up to 10 s old.
_WITHOUT_RATES = {"disable_stats": "true", "enable_queue_totals": "true", "columns": _COUNTS}
_STATISTICS = ("publish_details.rate", "deliver_get_details.rate", "publish", *WAYS_OUT)
_WITH_RATES = {"columns": ",".join((_COUNTS, *(f"message_stats.{each}" for each in _STATISTICS)))}


@dataclass(frozen=True, slots=True)
class Query:
    name: str
    rates: bool
    #: Set when `name` is a pattern.
    page_size: int | None


class Api:
    def __init__(self, broker: Broker, timeout: float, tokens: Grant[str] | None) -> None:
        self._broker = broker
        self._token = renewing(tokens) if tokens else None
        login = b64encode(f"{broker.username}:{broker.password or ''}".encode()).decode()
        headers = {"Authorization": f"Basic {login}"} if broker.username and not tokens else {}
        self._client = JsonClient(broker.address, headers, broker.tls, timeout)
        self._api = f"{broker.address}{quote(broker.prefix, safe='/%')}/api"
        self._vhost = _segment(broker.vhost)

    async def fetch(self, query: Query, count: Count) -> list[Queue]:
        try:
            if query.page_size:
                return await self._matches(query, count)
            return [parse_queue(await self._get(f"/{_segment(query.name)}", query, count))]
        except StatusError as error:
            raise self._explain(error, query) from None

    async def statistics(self, query: Query, count: Count) -> list[Queue]:
        """As `fetch` with rates, but a queue that has none yet is left without counts."""
        return await (self._list if query.page_size else self.fetch)(replace(query, rates=True), count)

    async def channels(self) -> Any:
        try:
            return await self.request(f"vhosts/{self._vhost}/channels?columns={COLUMNS}", uncounted)
        except StatusError:
            # A broker that collects no statistics lists no channels. While nothing is held, that is no loss.
            return []

    async def request(self, path: str, count: Count) -> Any:
        headers = {"Authorization": f"Bearer {await self._token.get()}"} if self._token else None
        return await self._client.request(
            "GET", URL(f"{self._api}/{path}", encoded=True), headers, count=count
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def _get(self, path: str, query: Query, count: Count, **options: object) -> Any:
        arguments = urlencode(
            {**options, **(_WITH_RATES if query.rates else _WITHOUT_RATES)}, quote_via=quote
        )
        return await self.request(f"queues/{self._vhost}{path}?{arguments}", count)

    async def _matches(self, query: Query, count: Count) -> list[Queue]:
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

    async def _list(self, query: Query, count: Count) -> list[Queue]:
        # A queue that goes between two pages moves another onto a page already read, and so out of the sum.
        for _ in range(_LIST_ATTEMPTS):
            if (queues := await self._list_once(query, count)) is not None:
                return queues
        raise SourceError(f"the queues that match `{query.name}` keep changing between pages: raise pageSize")

    async def _list_once(self, query: Query, count: Count) -> list[Queue] | None:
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

    def _explain(self, error: StatusError, query: Query) -> SourceError:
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
