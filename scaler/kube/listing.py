"""One look at a kind, for commands that have no use for a watch."""

from scaler.kube.client import Client
from scaler.kube.resources import Json, Resource

_PAGE = "500"


async def list_all(client: Client, resource: Resource, namespace: str = "", selector: str = "") -> list[Json]:
    """In every namespace if none is given."""
    items: list[Json] = []
    query = {"limit": _PAGE} | ({"labelSelector": selector} if selector else {})
    while True:
        page = await client.get(resource.path(namespace), query)
        items += page.get("items") or ()
        if not (token := page.get("metadata", {}).get("continue")):
            return items
        query["continue"] = token
