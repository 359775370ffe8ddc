"""What the reconcilers of ScaledObjects share, beside the Context."""

import asyncio
from dataclasses import dataclass

from scaler.control.history.histories import Histories
from scaler.control.objects.rivals import Rivals
from scaler.control.policies import Policies
from scaler.control.protection.protector import Protections
from scaler.decide.pace import Pace
from scaler.targets.scale import Targets


@dataclass(frozen=True, slots=True)
class Shared:
    targets: Targets
    rivals: Rivals
    protections: Protections
    pace: Pace
    policies: Policies
    histories: Histories
    tasks: asyncio.TaskGroup
