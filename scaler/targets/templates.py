"""Reads what workloads of any kind have in common."""

import orjson

from scaler.kube.resources import Json


def environments(spec: object) -> bytes:
    """The containers of `spec.template`, with their names and environments alone, as JSON."""
    containers = dig(spec, "template", "spec", "containers")
    return orjson.dumps(
        [
            {key: container[key] for key in ("name", "env", "envFrom") if key in container}
            for container in (containers if isinstance(containers, list) else ())
            if isinstance(container, dict)
        ]
    )


def service_account(spec: object) -> str | None:
    account = dig(spec, "template", "spec", "serviceAccountName")
    return account if isinstance(account, str) else None


def dig(document: object, *path: str) -> object:
    """A custom resource can have any shape."""
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def controller(metadata: Json) -> Json:
    """The reference to the owner that manages an object, or an empty one."""
    return next((owner for owner in metadata.get("ownerReferences") or () if owner.get("controller")), {})
