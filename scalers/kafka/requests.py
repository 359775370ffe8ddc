"""The few requests that we send. None joins a group, commits or creates a topic.

aiokafka raises on no error code, so each reply's and each partition's is checked here.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from io import BytesIO
from typing import Any, TypeVar

from aiokafka import errors
from aiokafka.protocol.admin import DescribeGroupsRequest
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.types import Array, Int16, Schema, String
from aiokafka.record.memory_records import MemoryRecords

from scalers.contract import SourceError
from scalers.kafka.link import Link
from scalers.kafka.terms import Address, MissingTopicError, MovedError, Partition, Span

T = TypeVar("T")

#: The timestamps that stand for a log's two ends.
END, START = -1, -2
#: Enough for 50 markers. A broker sends one batch that is larger only at the head of its reply.
_TAIL_BYTES = 4096

_SUBSCRIPTION = Schema(("version", Int16), ("topics", Array(String("utf-8"))))

#: Each partition's leader, or None while it has none.
Leaders = Mapping[Partition, Address | None]


class Tail(Enum):
    """What a Fetch showed of a span."""

    WORK = "a record for the consumer, or more than was fetched"
    MARKERS = "only transaction markers and aborted records"
    DENIED = "we may not read the topic"


def brokers(metadata: Any) -> dict[int, Address]:
    return {node: Address(host.lower(), port) for node, host, port, _ in metadata.brokers}


async def metadata(
    link: Link, topics: list[str]
) -> tuple[Collection[Address], dict[str, Leaders | SourceError]]:
    reply = await link.ask(MetadataRequest(topics, allow_auto_topic_creation=False))
    nodes = brokers(reply)
    found: dict[str, Leaders | SourceError] = {}
    for code, topic, _, partitions in reply.topics:
        leaders = {Partition(topic, each[1]): nodes.get(each[2]) for each in sorted(partitions, key=_number)}
        found[topic] = _failure(code, f"topic `{topic}`") if code or not leaders else leaders
    return nodes.values(), {topic: found.get(topic) or _failure(0, f"topic `{topic}`") for topic in topics}


async def coordinator(link: Link, group: str) -> Address:
    reply = await link.ask(FindCoordinatorRequest(group, 0))
    if reply.error_code:
        raise _failure(reply.error_code, f"group `{group}`")
    return Address(reply.host.lower(), reply.port)


async def commits(
    link: Link, group: str, partitions: Collection[Partition] | None
) -> dict[Partition, int | SourceError]:
    """-1 stands for no commit. Without `partitions`, gives all that have one."""
    wanted = None if partitions is None else _by_topic((each.topic, each.number) for each in partitions)
    reply = await link.ask(OffsetFetchRequest(group, wanted))
    if code := getattr(reply, "error_code", 0):
        raise _failure(code, f"group `{group}`")
    found: dict[Partition, int | SourceError] = {
        Partition(topic, number): _failure(code, f"topic `{topic}` in group `{group}`") if code else offset
        for topic, entries in reply.topics
        for number, offset, _, code in entries
    }
    if partitions is not None and not all(each in found for each in partitions):
        raise _failure(0, f"group `{group}`")
    return found


async def subscriptions(link: Link, group: str) -> set[str]:
    """The topics that the group's members ask for. Kafka 4's `consumer` protocol shows none this way."""
    reply = await link.ask(DescribeGroupsRequest([group]))
    topics: set[str] = set()
    for code, _, _, kind, _, members, *_ in reply.groups:
        if code and code != errors.GroupIdNotFound.errno:
            raise _failure(code, f"group `{group}`")
        for member in members if kind == "consumer" else ():
            with suppress(ValueError):  # members have no subscription in the middle of a rebalance
                topics.update(_SUBSCRIPTION.decode(BytesIO(member[3] or b""))[1] or ())
    return topics


async def offsets(
    link: Link, partitions: Collection[Partition], edge: int
) -> dict[Partition, int | SourceError]:
    wanted = _by_topic((each.topic, (each.number, edge)) for each in partitions)
    reply = await link.ask(OffsetRequest(-1, 0, wanted))
    found = {(topic, entry[0]): (entry[1], entry[3]) for topic, entries in reply.topics for entry in entries}
    results: dict[Partition, int | SourceError] = {}
    for partition in partitions:
        code, offset = found.get(partition, (0, -1))
        results[partition] = _failure(code, str(partition)) if code or offset < 0 else offset
    return results


async def tails(link: Link, spans: Mapping[Partition, Span]) -> dict[Partition, Tail]:
    """Looks at the headers of batches, and never at a record. What can't be told yet is left out."""
    wanted = _by_topic((each.topic, (each.number, span.start, _TAIL_BYTES)) for each, span in spans.items())
    reply = await link.ask(FetchRequest(0, 0, (len(spans) + 256) * _TAIL_BYTES, 1, wanted))
    found = {}
    for topic, entries in reply.topics:
        for entry in entries:
            partition, code, stable = Partition(topic, entry[0]), entry[1], entry[3]
            if code == errors.TopicAuthorizationFailedError.errno:
                found[partition] = Tail.DENIED
            # While a transaction is open, what lies past its start is not sent.
            elif not code and partition in spans and stable >= spans[partition].end:
                aborted = entry[4 if reply.API_VERSION == 4 else 5] or ()
                found[partition] = _classify(entry[-1] or b"", spans[partition].end, aborted)
    return found


def _classify(data: bytes, end: int, aborted: Iterable[tuple[int, int]]) -> Tail:
    """`aborted` has each aborted transaction's producer and first offset."""
    records, pending = MemoryRecords(data), set(aborted)
    with suppress(errors.CorruptRecordException):
        while records.has_next() and (batch := records.next_batch()).is_transactional:
            begun = {
                each for each in pending if each[0] == batch.producer_id and each[1] <= batch.base_offset
            }
            if batch.is_control_batch:
                pending -= begun
            elif not begun:
                break
            if batch.next_offset >= end:
                return Tail.MARKERS
    return Tail.WORK


def _number(entry: tuple[int, ...]) -> int:
    return entry[1]


def _by_topic(entries: Iterable[tuple[str, T]]) -> list[tuple[str, list[T]]]:
    grouped = defaultdict(list)
    for topic, entry in entries:
        grouped[topic].append(entry)
    return list(grouped.items())


def _failure(code: int, subject: str) -> SourceError:
    """A code of 0 stands for a reply that leaves the subject out."""
    match errors.for_code(code):
        case errors.NoError:
            return SourceError(f"the broker's reply says nothing of {subject}")
        case errors.TopicAuthorizationFailedError | errors.GroupAuthorizationFailedError:
            return SourceError(f"the login lacks the Describe right on {subject}")
        case errors.UnknownTopicOrPartitionError | errors.InvalidTopicError:
            return MissingTopicError(f"{subject} does not exist")
        case errors.LeaderNotAvailableError | errors.NotLeaderForPartitionError:
            return MovedError(f"{subject} has no leader")
        case errors.CoordinatorNotAvailableError | errors.NotCoordinatorError:
            return MovedError(f"{subject} has no coordinator")
        case errors.CoordinatorLoadInProgressError:
            return SourceError(f"the coordinator of {subject} is still loading its offsets")
        case kind:
            name = f" ({kind.message})" if kind.errno == code else ""
            return MovedError(f"the broker answered about {subject} with error {code}{name}")
