"""Turns the client's errors into a scaler's."""

from collections.abc import Iterator
from contextlib import contextmanager

from scaler.kube.errors import ApiError, KubeError
from scaler.kube.resources import Resource
from scalers.contract import SourceError


@contextmanager
def reading(resource: Resource, verbs: str) -> Iterator[None]:
    name = f"{resource.plural}.{resource.group}".rstrip(".")
    try:
        yield
    except KubeError as error:
        if isinstance(error, ApiError) and error.status == 403:
            raise SourceError(f"the daemon lacks the right to {verbs} {name}; see docs/rbac.yaml") from None
        raise SourceError(f"cannot read {name}: {error}") from None
