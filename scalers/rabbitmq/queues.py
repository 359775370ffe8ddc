"""What is kept of the management API's word on a queue."""

from typing import Any, NamedTuple

_MAX_NAME = 255
#: No broker counts further, and sums of what lies below stay finite.
_MAX_FIGURE = 2**64
#: The totals in message_stats of the messages that consumers have finished.
WAYS_OUT = ("ack", "deliver_no_ack", "get_no_ack")


class Queue(NamedTuple):
    """None is for what the reply lacks, or gives as nonsense."""

    name: str
    quorum: bool
    messages: float | None
    messages_ready: float | None
    unacknowledged: float | None
    #: Messages a second. A queue has no message_stats until its first message.
    published: float
    delivered: float
    #: Messages since the broker or the queue began: published to it, and taken from it for good.
    publishes: float | None
    completions: float


def parse_queue(document: Any) -> Queue:
    fields = document if isinstance(document, dict) else {}
    return Queue(
        name[:_MAX_NAME] if isinstance(name := fields.get("name"), str) else "",
        fields.get("type") == "quorum",
        _number(fields, "messages"),
        _number(fields, "messages_ready"),
        _number(fields, "messages_unacknowledged"),
        _number(fields, "message_stats", "publish_details", "rate") or 0,
        _number(fields, "message_stats", "deliver_get_details", "rate") or 0,
        _number(fields, "message_stats", "publish"),
        sum(_number(fields, "message_stats", way) or 0 for way in WAYS_OUT),
    )


def _number(document: Any, *path: str) -> float | None:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document if type(document) in (int, float) and 0 <= document < _MAX_FIGURE else None
