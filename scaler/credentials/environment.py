"""One environment variable of a container, as the kubelet would build it, reading no more than it takes."""

import re
from collections.abc import Sequence

from scaler.api.model import ManifestError, Model
from scaler.credentials.documents import Lookup, Reference, read, read_key
from scaler.kube.resources import CONFIG_MAPS, SECRETS, SERVICES, Json
from scalers.contract import ParameterError, SourceError
from scalers.parameters import UnsetError

_REFERENCE = re.compile(r"\$(?:\$|\(([^)$]*)\))")
_SERVICE_LINK = re.compile(r"([A-Z][A-Z0-9_]*)_SERVICE_(HOST|PORT(?:_[A-Z0-9_]+)?)")
#: Each variable can double the one before, so both the chain and the result are bounded.
_MAX_DEPTH, _MAX_LENGTH = 32, 1_000_000


class _Selector(Model):
    name: str = ""
    key: str = ""
    optional: bool = False


class _FieldSelector(Model):
    field_path: str = ""


class _ValueFrom(Model):
    secret_key_ref: _Selector | None = None
    config_map_key_ref: _Selector | None = None
    field_ref: _FieldSelector = _FieldSelector()


class _Variable(Model):
    name: str
    value: str = ""
    value_from: _ValueFrom | None = None


class _Bulk(Model):
    prefix: str = ""
    secret_ref: _Selector | None = None
    config_map_ref: _Selector | None = None


class _Container(Model):
    name: str = ""
    env: tuple[_Variable, ...] = ()
    env_from: tuple[_Bulk, ...] = ()


def variable(
    containers: Sequence[Json], container: str | None, name: str, namespace: str, lookup: Lookup
) -> str:
    """From the named container, or else the first."""
    found = next((each for each in containers if container in (None, each.get("name"))), None)
    if found is None:
        lack = f"container `{container}`" if container else "pod template"
        raise SourceError(f"cannot read the variable {name}: the workload has no {lack}")
    try:
        parsed = _Container.parse(found, "container")
    except ManifestError as error:
        raise SourceError(f"cannot read the variable {name}: {error}") from None
    value = _Environment(parsed, namespace, lookup).get(name, len(parsed.env), 0)
    if value is None:
        raise UnsetError(f"the variable {name} is not set in container `{parsed.name}`")
    return value


class _Environment:
    def __init__(self, container: _Container, namespace: str, lookup: Lookup) -> None:
        self._container, self._namespace, self._lookup = container, namespace, lookup
        self._values: dict[int, str | None] = {}
        self._positions: dict[str, list[int]] = {}
        for index, entry in enumerate(container.env):
            self._positions.setdefault(entry.name, []).append(index)

    def get(self, name: str, before: int, depth: int) -> str | None:
        """What `name` is to the `env` entry at index `before`. Later definitions win over earlier ones."""
        if depth > _MAX_DEPTH:
            raise ParameterError(f"the variable {name} is nested in more than {_MAX_DEPTH} others")
        for index in reversed(self._positions.get(name, ())):
            if index < before:
                if index not in self._values:
                    self._values[index] = self._define(index, depth)
                if self._values[index] is not None:
                    return self._values[index]
        for bulk in reversed(self._container.env_from):
            if name.startswith(bulk.prefix):
                reference, selector = self._locate(bulk.secret_ref, bulk.config_map_ref)
                values = read(self._lookup, reference, optional=selector.optional)
                if (value := values.get(name.removeprefix(bulk.prefix))) is not None:
                    return value
        if link := _SERVICE_LINK.fullmatch(name):
            service = Reference(SERVICES, self._namespace, link[1].lower().replace("_", "-"))
            return read_key(self._lookup, service, link[2], optional=True)
        return None

    def _define(self, index: int, depth: int) -> str | None:
        entry = self._container.env[index]
        source = entry.value_from
        if source is None:
            return self._expand(entry, index, depth)
        if source.secret_key_ref or source.config_map_key_ref:
            reference, selector = self._locate(source.secret_key_ref, source.config_map_key_ref)
            return read_key(self._lookup, reference, selector.key, optional=selector.optional)
        if source.field_ref.field_path == "metadata.namespace":
            return self._namespace
        raise ParameterError(f"the variable {entry.name} is known only inside a running pod")

    def _expand(self, entry: _Variable, index: int, depth: int) -> str:
        length = 0

        def substitute(match: re.Match[str]) -> str:
            nonlocal length
            value = "$" if match[1] is None else self.get(match[1], index, depth + 1)
            if (length := length + len(value or "")) > _MAX_LENGTH:
                raise ParameterError(
                    f"the variable {entry.name} expands to more than {_MAX_LENGTH} characters"
                )
            return match[0] if value is None else value

        return _REFERENCE.sub(substitute, entry.value)

    def _locate(self, secret: _Selector | None, config_map: _Selector | None) -> tuple[Reference, _Selector]:
        selector = secret or config_map or _Selector()
        return Reference(SECRETS if secret else CONFIG_MAPS, self._namespace, selector.name), selector
