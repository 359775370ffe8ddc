"""The daemon's side of `scalers.surroundings.Cluster`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from scaler.kube.client import Client
from scaler.kube.errors import ApiError, KubeError
from scaler.kube.listing import list_all
from scaler.kube.resources import ENDPOINT_SLICES, PODS, Resource
from scaler.namespaces.backends import ready_backends
from scalers.contract import SourceError
from scalers.surroundings import Backend, PodState


class Namespaces:
    """What the views of all namespaces share."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def view(self, namespace: str) -> "View":
        return View(self, namespace)


@dataclass(frozen=True, slots=True)
class View:
    _shared: Namespaces
    _namespace: str

    async def pods(self, selector: str) -> Sequence[PodState]:
        with _reading(PODS, "list"):
            pods = await list_all(self._shared.client, PODS, self._namespace, selector)
        return [
            PodState(pod["metadata"]["name"], pod["status"]["phase"], pod["spec"].get("nodeName"))
            for pod in pods
        ]

    async def backends(self, namespace: str, service: str) -> Sequence[Backend]:
        selector = f"kubernetes.io/service-name={service}"
        with _reading(ENDPOINT_SLICES, "list"):
            return ready_backends(await list_all(self._shared.client, ENDPOINT_SLICES, namespace, selector))


@contextmanager
def _reading(resource: Resource, verbs: str) -> Iterator[None]:
    """Turns the client's errors into a scaler's."""
    name = f"{resource.plural}.{resource.group}".rstrip(".")
    try:
        yield
    except KubeError as error:
        if isinstance(error, ApiError) and error.status == 403:
            raise SourceError(f"the daemon lacks the right to {verbs} {name}; see docs/rbac.yaml") from None
        raise SourceError(f"cannot read {name}: {error}") from None
