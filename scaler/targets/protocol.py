"""What a controller needs from a workload."""

from dataclasses import dataclass
from typing import Protocol

from scaler.kube.resources import Resource


class TargetError(Exception):
    """The workload cannot be seen. Its text goes into the Ready condition."""


@dataclass(frozen=True, slots=True)
class Observed:
    #: The resourceVersion, which a write must match.
    version: str
    replicas: int
    ready: int
    #: The field manager that last set the replica count, if the server says.
    manager: str | None
    #: The pod template's containers, with their names and environments alone, as JSON. Every workload of
    #: a watched kind is cached, and this form is far smaller than the parsed one.
    containers: bytes
    #: The pod template's, if it names one.
    service_account: str | None = None


class Target(Protocol):
    resource: Resource

    async def observe(self) -> Observed:
        """Raises TargetError, KubeError, or PendingError while the first answer is on its way."""

    async def apply(self, replicas: int, seen: Observed) -> None:
        """Raises ConflictError if the workload has changed since `seen`; `observe` then has the news."""

    def release(self) -> None:
        """Stops watching."""


class MissingTargetError(TargetError):
    pass
