"""One look at a collection, page by page."""

from collections.abc import AsyncIterator, Mapping

from scaler.kube.client import Client
from scaler.kube.gate import Lane
from scaler.kube.resources import Json, Resource

#: Parsed, a page takes some ten times its size in memory, and the allocator keeps most of that.
_PAGE_SIZE = "250"


async def pages(client: Client, path: str, query: Mapping[str, str], lane: Lane) -> AsyncIterator[Json]:
    query = {**query, "limit": _PAGE_SIZE}
    while True:
        page = await client.get(path, query, lane)
        yield page
        if not (token := page.get("metadata", {}).get("continue")):
            return
        query["continue"] = token


async def list_all(
    client: Client, resource: Resource, namespace: str = "", selector: str = "", lane: Lane = Lane.READ
) -> list[Json]:
    """In every namespace if none is given."""
    found = pages(client, resource.path(namespace), {"labelSelector": selector} if selector else {}, lane)
    return [item async for page in found for item in page.get("items") or ()]
