"""Finds the API resource behind an apiVersion and kind."""

import asyncio
import re
import time

from scaler.kube.client import Client
from scaler.kube.errors import KubeError, NotFoundError
from scaler.kube.gate import Lane
from scaler.kube.resources import Json, Resource, api_root

_API_VERSION = re.compile(r"([a-z0-9][a-z0-9.-]*/)?[a-z0-9]+")
#: Long enough to serve a whole fleet's start with one request, short enough to notice a new CRD.
_FRESH_SECONDS = 3


class NotScalableError(KubeError):
    pass


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._answers: dict[str, tuple[float, list[Json] | KubeError]] = {}
        self._asking: dict[str, asyncio.Event] = {}

    async def scalable(self, api_version: str, kind: str) -> Resource:
        listed = await self._resources(api_version) if _API_VERSION.fullmatch(api_version) else []
        names = {entry["name"] for entry in listed}
        for entry in listed:
            if entry["kind"].lower() == kind.lower() and "/" not in entry["name"]:
                if f"{entry['name']}/scale" not in names:
                    raise NotScalableError(f"{api_version} {kind} has no /scale subresource")
                if not entry["namespaced"]:
                    raise NotScalableError(f"{api_version} {kind} is not namespaced")
                return Resource(api_version, entry["kind"], entry["name"])
        raise NotScalableError(f"the cluster has no kind {kind} in {api_version}")

    async def _resources(self, api_version: str) -> list[Json]:
        while asking := self._asking.get(api_version):
            await asking.wait()
        now = time.monotonic()
        self._answers = {key: answer for key, answer in self._answers.items() if answer[0] > now}
        if api_version not in self._answers:
            self._asking[api_version] = asyncio.Event()
            try:
                found = await self._ask(api_version)
                self._answers[api_version] = time.monotonic() + _FRESH_SECONDS, found
            finally:
                self._asking.pop(api_version).set()
        answer = self._answers[api_version][1]
        if isinstance(answer, KubeError):
            raise KubeError(f"cannot discover {api_version}: {answer}")
        return answer

    async def _ask(self, api_version: str) -> list[Json] | KubeError:
        try:
            return list(
                (await self._client.get(api_root(api_version), lane=Lane.URGENT)).get("resources") or ()
            )
        except NotFoundError:
            return []
        except KubeError as error:
            return error
