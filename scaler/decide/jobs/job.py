"""A Job, as far as the rules need it."""

from dataclasses import dataclass, field
from typing import Literal

Ending = Literal["Complete", "Failed"]


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    #: On the clock of `now`, by way of the API server's, so it is good to a second at best.
    created: float = field(compare=False)
    #: Empty for a Job that is known to have been created, and that the watch has yet to show.
    uid: str = ""
    ending: Ending | None = None
    #: As the API server wrote it, which sorts by time.
    ended: str = ""
    deleting: bool = False
    #: The uid of its controller.
    owner: str | None = None
    #: The generation of the ScaledJob that it was made from.
    generation: int | None = None
    #: A digest of the jobTargetRef that it was made from. KEDA's Jobs have none.
    template: str | None = None
