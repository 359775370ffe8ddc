"""What pools are given by the daemon, and by their Placement."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from scaler.api.trigger import Trigger
from scaler.control.context import Context
from scaler.control.objects.manifest import ScaledObject
from scaler.control.objects.rivals import Rank, Rivals
from scaler.control.placement.sites import Remotes, Site
from scaler.control.protection.protector import Protections
from scaler.credentials.resolver import Pod
from scaler.kube.events import Subject
from scaler.kube.interest import Listener
from scaler.kube.resources import Key


@dataclass(frozen=True, slots=True)
class Shared:
    context: Context
    home: Site
    remotes: Remotes
    rivals: Rivals
    protections: Protections
    scaled_object: Callable[[Key], ScaledObject | None]


@dataclass(frozen=True, slots=True)
class Driver:
    """The ScaledObject that points at the Placement, as far as protection needs it."""

    #: "" if there is none.
    name: str
    triggers: Sequence[Trigger]
    template: Pod


@dataclass(frozen=True, slots=True)
class Parent:
    subject: Subject
    rank: Rank
    wake: Listener
    driver: Callable[[], Driver]
    #: Those of the pods in all its pools.
    addresses: Callable[[], Awaitable[Iterable[str]]]
