"""All ScaledObjects, and the HPAs that may be their rivals."""

import asyncio
from collections.abc import Sequence

from scaler.control.context import Context
from scaler.control.fleet import Fleet
from scaler.control.objects.manifest import ScaledObject, parse_scaled_object
from scaler.control.objects.reconciler import ObjectReconciler
from scaler.control.objects.rivals import Rivals, autoscaler_claim
from scaler.control.objects.shared import Shared
from scaler.decide.pace import Pace
from scaler.kube.informer import Informer
from scaler.kube.resources import AUTOSCALERS, SCALED_OBJECTS, Key
from scaler.targets.scale import Targets


class ObjectFleet(Fleet[ScaledObject]):
    def __init__(
        self, context: Context, tasks: asyncio.TaskGroup, namespaces: Sequence[str], pace: Pace
    ) -> None:
        super().__init__(context, tasks, namespaces, SCALED_OBJECTS, parse_scaled_object)
        client, rivals = context.client, Rivals()
        self._shared = Shared(Targets(client, tasks, namespaces), rivals, pace)
        self.autoscalers = Informer(
            client, AUTOSCALERS, autoscaler_claim, rivals.autoscaler_changed, namespaces=namespaces
        )

    def _reconciler(self, key: Key, *, inherited: bool) -> ObjectReconciler:
        return ObjectReconciler(
            self._context, self._shared, lambda: self.objects.items[key], inherited=inherited
        )
