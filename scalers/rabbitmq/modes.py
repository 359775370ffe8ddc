"""The five modes: how a queue's figures become a reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from scalers.contract import Reading

Mode = Literal[
    "QueueLength",
    "MessageRate",
    "DeliverGetRate",
    "PublishedToDeliveredRatio",
    "ExpectedQueueConsumptionTime",
]
Operation = Literal["sum", "max", "avg"]

UNITS: dict[Mode, str] = {
    "QueueLength": "messages in",
    "MessageRate": "messages a second published to",
    "DeliverGetRate": "messages a second delivered from",
    "PublishedToDeliveredRatio": "published for each delivered in",
    "ExpectedQueueConsumptionTime": "seconds to empty",
}


@dataclass(frozen=True, slots=True)
class Figures:
    messages: float
    unacknowledged: int | None = None
    #: Messages a second.
    published: float = 0
    delivered: float = 0


def combine(queues: Sequence[Figures], operation: Operation) -> Figures:
    def over(values: list[float]) -> float:
        if operation == "sum" or not values:
            return sum(values)
        return max(values) if operation == "max" else fmean(values)

    return Figures(
        messages=over([queue.messages for queue in queues]),
        unacknowledged=sum(queue.unacknowledged or 0 for queue in queues),
        published=over([queue.published for queue in queues]),
        delivered=over([queue.delivered for queue in queues]),
    )


def measure(figures: Figures, mode: Mode, activation: float) -> Reading:
    messages, published, delivered = figures.messages, figures.published, figures.delivered
    # With no deliveries a ratio and a time are infinite. As in KEDA, the trigger is then active with the
    # activation value, which starts a consumer, and that consumer's rate gives the next reading its meaning.
    match mode:
        case "QueueLength":
            value, waiting = messages, False
        case "MessageRate":
            value, waiting = published, messages > activation
        case "DeliverGetRate":
            value, waiting = delivered, False
        case "PublishedToDeliveredRatio" if delivered:
            value, waiting = published / delivered, False
        case "PublishedToDeliveredRatio":
            value, waiting = (activation, True) if published else (0, False)
        case "ExpectedQueueConsumptionTime" if messages and delivered:
            # 100 messages, 30 a second in, 20 out: (100 + 30 - 20) / 20 = 5.5 s.
            value, waiting = max(0, (messages + published - delivered) / delivered), False
        case "ExpectedQueueConsumptionTime":
            value, waiting = (activation, True) if messages else (0, False)
    return Reading(value, active=waiting or value > activation, in_flight=figures.unacknowledged)
