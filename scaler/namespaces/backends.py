"""The ready endpoints in a Service's EndpointSlices."""

from collections.abc import Iterable

from scaler.kube.resources import Json
from scalers.surroundings import Backend


def ready_backends(slices: Iterable[Json]) -> list[Backend]:
    """A pod can be in several slices: while it moves between them, and for each address family."""
    found: dict[str, Backend] = {}
    # IPv4 comes before IPv6, and names last.
    for each in sorted(slices, key=lambda each: (each["addressType"] == "FQDN", each["addressType"])):
        ports = tuple(port["port"] for port in each.get("ports") or () if port.get("port"))
        for endpoint in each.get("endpoints") or ():
            if endpoint.get("conditions", {}).get("ready") is not False:
                # Further addresses of one endpoint lead to the same place.
                address = endpoint["addresses"][0]
                key = endpoint.get("targetRef", {}).get("uid") or address
                known = found.get(key, Backend(address, ()))
                found[key] = Backend(known.address, tuple(sorted({*known.ports, *ports})))
    return list(found.values())
