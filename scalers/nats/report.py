"""What one server's /jsz says of an account."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from scalers.contract import SourceError


class Account(NamedTuple):
    #: What the server is asked for: an id, or failing that a name.
    key: str
    name: str | None


class Consumer(NamedTuple):
    stream: str
    name: str


class State(NamedTuple):
    waiting: int
    unacknowledged: int
    #: The name of the server whose counts are the true ones.
    leader: str | None


@dataclass(frozen=True, slots=True)
class Report:
    server_id: str
    #: How many servers JetStream runs on.
    servers: int
    #: The streams on this server, or None if it doesn't know the account.
    streams: frozenset[str] | None
    consumers: dict[Consumer, State]


def read_report(address: str, document: Any, account: Account) -> Report:
    try:
        if document.get("disabled"):
            raise SourceError(f"JetStream is not enabled on {address}")
        accounts = document.get("account_details") or ()
        matches = [each for each in accounts if each["id"] == account.key]
        matches += (each for each in accounts if each["name"] == account.name)
        streams = matches[0].get("stream_detail") or () if matches else ()
        return Report(
            str(document["server_id"]),
            _count((document.get("meta_cluster") or {}).get("cluster_size", 1)),
            frozenset(stream["name"] for stream in streams) if matches else None,
            {
                Consumer(stream["name"], each["name"]): _state(each)
                for stream in streams
                # A consumer that is being deleted is listed as null.
                for each in filter(None, stream.get("consumer_detail") or ())
            },
        )
    except (AttributeError, KeyError, TypeError):
        raise SourceError(f"the reply from {address} is not a report on JetStream") from None


def _state(consumer: Any) -> State:
    leader = (consumer.get("cluster") or {}).get("leader")
    return State(_count(consumer["num_pending"]), _count(consumer["num_ack_pending"]), leader or None)


def _count(value: object) -> int:
    if type(value) is not int or value < 0:
        raise TypeError
    return value
