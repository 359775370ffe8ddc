"""The parameters that say which lag to read, and what to make of it."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from scalers.contract import From, Origin, Signal
from scalers.counters import Countable
from scalers.kafka.access import Access, split
from scalers.limits import validate_list
from scalers.names import metric_name

_GivenOrEnv = From(Origin.METADATA, Origin.ENV)
#: Each scale-out makes the group rebalance, and its lag grows meanwhile.
_REBALANCE_SECONDS = 15
_MAX_GROUP_BYTES = 32_767


class _Parameters(Countable):
    consumer_group: Annotated[str, _GivenOrEnv]
    """The group whose lag is read."""
    topic: Annotated[str, _GivenOrEnv] = ""
    """For `apache-kafka`, several with commas. Without it, [all of the group's](#without-a-topic)."""
    lag_threshold: int = Field(10, gt=0, lt=2**63)
    """The lag that one replica handles."""
    activation_lag_threshold: int = Field(0, ge=0)
    """The trigger is active above this."""
    offset_reset_policy: Literal["latest", "earliest"] = "latest"
    """The consumer's `auto.offset.reset`, which says [what no commit means](#how-lag-is-counted)."""
    scale_to_zero_on_invalid_offset: bool = False
    """With `latest`, keep no consumer running for partitions without a commit."""
    exclude_persistent_lag: bool = False
    """Add no replicas for [stuck partitions](#stuck-partitions)."""
    allow_idle_consumers: bool = False
    """Allow more replicas than partitions."""
    limit_to_partitions_with_lag: bool = False
    """Allow no more replicas than partitions that lag. Needs `topic`."""
    ensure_even_distribution_of_partitions: bool = False
    """Round replicas up to a divisor of the number of partitions. Needs `topic`."""
    partition_limitation: tuple[tuple[int, int], ...] = ()
    """Count only these partitions, such as `1,2,10-20`. Needs `topic`."""
    version: str = ""
    """Accepted for KEDA's sake. Every broker from 0.11 on is spoken to without it."""
    full_metadata: bool | None = None
    """Accepted for KEDA's sake. Only the topics in use are asked about."""

    @field_validator("consumer_group")
    @classmethod
    def _group(cls, name: str) -> str:
        if len(name.encode()) > _MAX_GROUP_BYTES:
            raise ValueError(f"is longer than Kafka's {_MAX_GROUP_BYTES} bytes")
        return name

    @field_validator("topic")
    @classmethod
    def _topics(cls, text: str) -> str:
        validate_list(text)
        return text

    @field_validator("partition_limitation", mode="before")
    @classmethod
    def _ranges(cls, text: str) -> list[tuple[int, int]]:
        """In order and apart, so that a partition is found by bisection."""
        ranges = []
        validate_list(text)
        for entry in split(text):
            bounds = re.fullmatch(r"([0-9]{1,10})(?:\s*-\s*([0-9]{1,10}))?", entry)
            if not bounds or (first := int(bounds[1])) > (last := int(bounds[2] or first)):
                raise ValueError('must be partitions and ascending ranges, such as "1,2,10-20"')
            ranges.append((first, last))
        merged: list[tuple[int, int]] = []
        for first, last in sorted(ranges):
            if merged and first <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(last, merged[-1][1])
            else:
                merged.append((first, last))
        return merged


class Lag(Access, _Parameters):
    #: Whether `topic` may name more than one.
    several_topics: ClassVar[bool]

    @cached_property
    def topics(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(split(self.topic)))

    def __hash__(self) -> int:
        """Each poll needs it several times, and pydantic's own goes through every field."""
        return hash((self.consumer_group, self.topic))

    def watched(self, numbers: Collection[int]) -> Collection[int]:
        if not (ranges := self.partition_limitation):
            return numbers
        firsts = [first for first, _ in ranges]
        return [each for each in numbers if (at := bisect_right(firsts, each)) and each <= ranges[at - 1][1]]

    def signal(self) -> Signal:
        name = ",".join(self.topics) or f"{self.consumer_group}-topics"
        where = " and ".join(f"`{topic}`" for topic in self.topics) or f"group `{self.consumer_group}`"
        return Signal(
            target=self.lag_threshold,
            unit=f"messages of lag in {where}",
            metric=metric_name(f"kafka-{name}"),
            backlog=True,
            scale_out_gap=_REBALANCE_SECONDS,
            replica_per_part=self.limit_to_partitions_with_lag,
        )

    def warnings(self) -> Iterator[str]:
        yield from super().warnings()
        if self.partition_limitation and not self.topics:
            yield "partitionLimitation is ignored without a topic"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if faults := [*self._lag_faults(), *self.access_faults()]:
            raise ValueError("; ".join(faults))
        return self

    def _lag_faults(self) -> Iterator[str]:
        limit, even = "limitToPartitionsWithLag", "ensureEvenDistributionOfPartitions"
        limited, evened = self.limit_to_partitions_with_lag, self.ensure_even_distribution_of_partitions
        if len(self.topics) > 1 and not self.several_topics:
            yield 'topic must be one topic: a list needs the trigger type "apache-kafka"'
        if not all(re.fullmatch(r"[a-zA-Z0-9._-]{1,249}", topic) for topic in self.topics):
            yield 'topic must be up to 249 letters, digits, ".", "_" and "-"'
        if limited and (evened or self.allow_idle_consumers):
            yield f"{limit} cannot be combined with {even if evened else 'allowIdleConsumers'}"
        if (limited or evened) and not self.topics:
            yield f"{limit if limited else even} needs a topic"


class Kafka(Lag):
    label: ClassVar[str] = "kafkaScaler"
    several_topics: ClassVar[bool] = False


class ApacheKafka(Lag):
    label: ClassVar[str] = "apacheKafkaScaler"
    several_topics: ClassVar[bool] = True
