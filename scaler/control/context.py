"""What the reconcilers of all objects share."""

from dataclasses import dataclass

from scaler.control.rivals import Rivals
from scaler.credentials.resolver import Sources
from scaler.decide.pace import Pace
from scaler.kube.client import Client
from scaler.kube.events import Recorder
from scaler.kube.status import StatusWriter
from scaler.polling.poller import Poller
from scaler.targets.scale import Targets
from scaler.telemetry.board import Board


@dataclass(frozen=True, slots=True)
class Context:
    client: Client
    events: Recorder
    statuses: StatusWriter
    sources: Sources
    poller: Poller
    targets: Targets
    rivals: Rivals
    board: Board
    pace: Pace
