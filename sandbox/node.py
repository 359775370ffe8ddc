"""A stand-in for the kubelet: runs each pod's command as a local process and reports on it.

Images are ignored. Commands run in examples/, where `python` is the sandbox's own. A pod without a
command is reported as running, at no cost.
"""

import asyncio
import os
import signal
import sys
import time
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from sandbox import CHECKOUT, LOOPBACK
from sandbox.process import die_with_parent
from scaler.kube.client import Client
from scaler.kube.errors import KubeError
from scaler.kube.events import timestamp
from scaler.kube.informer import Informer
from scaler.kube.resources import CONFIG_MAPS, PODS, SECRETS, Json, Key, Resource

NAME = "sandbox"

_NODES = Resource("v1", "Node", "nodes")
_CAPACITY = {"cpu": "1000", "memory": "1000Gi", "pods": "10000"}


class Pod:
    def __init__(self, client: Client, document: Json) -> None:
        self.ending = asyncio.Event()
        self._client, self._metadata, self._spec = client, document["metadata"], document["spec"]
        self._container = self._spec["containers"][0]
        self._path = PODS.path(self._metadata["namespace"], self._metadata["name"])
        self._restarts = 0

    async def run(self) -> None:
        while not self.ending.is_set():
            try:
                await self._run_once()
            except (KubeError, OSError, KeyError) as error:
                print(f"{self._metadata['name']}: {error!r}", flush=True)
            self._restarts += 1
            with suppress(TimeoutError):
                await asyncio.wait_for(self.ending.wait(), 1)
        with suppress(KubeError):
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._metadata["uid"]}}
            await self._client.request("DELETE", self._path, options)

    async def _run_once(self) -> None:
        if "command" not in self._container:
            await self._report(running=True)
            await self.ending.wait()
            return
        process = await asyncio.create_subprocess_exec(
            *self._container["command"],
            *self._container.get("args", ()),
            env=await self._environment(),
            cwd=CHECKOUT / "examples",
            preexec_fn=die_with_parent,
        )
        waits = [asyncio.create_task(process.wait()), asyncio.create_task(self.ending.wait())]
        try:
            await self._report(running=True)
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            with suppress(ProcessLookupError):
                process.terminate()
            await asyncio.wait(waits[:1], timeout=self._spec.get("terminationGracePeriodSeconds", 30))
        finally:
            waits[1].cancel()
            with suppress(ProcessLookupError):
                process.kill()
            await waits[0]
        await self._report(running=False)

    async def _environment(self) -> dict[str, str]:
        env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
            "HOSTNAME": self._metadata["name"],
        }
        for variable in self._container.get("env", ()):
            match variable.get("valueFrom"):
                case {"secretKeyRef": {"name": name, "key": key}}:
                    secret = await self._client.get(SECRETS.path(self._metadata["namespace"], name))
                    env[variable["name"]] = b64decode(secret["data"][key]).decode()
                case {"configMapKeyRef": {"name": name, "key": key}}:
                    config = await self._client.get(CONFIG_MAPS.path(self._metadata["namespace"], name))
                    env[variable["name"]] = config["data"][key]
                case _:
                    env[variable["name"]] = variable.get("value", "")
        return env

    async def _report(self, *, running: bool) -> None:
        now = timestamp(time.time())
        container = {
            "name": self._container["name"],
            "image": self._container["image"],
            "imageID": "",
            "ready": running,
            "restartCount": self._restarts,
            "state": {"running": {"startedAt": now} if running else None, "waiting": None if running else {}},
        }
        status = {
            "phase": "Running",
            "podIP": LOOPBACK,
            "startTime": now,
            "conditions": [{"type": "Ready", "status": str(running), "lastTransitionTime": now}],
            "containerStatuses": [container],
        }
        await self._client.patch(
            f"{self._path}/status", {"metadata": {"uid": self._metadata["uid"]}, "status": status}
        )


async def main(kubeconfig: str) -> None:
    pods: dict[str, Pod] = {}
    async with Client.open(kubeconfig) as client, asyncio.TaskGroup() as tasks:

        def changed(_: Key, old: Json | None, new: Json | None) -> None:
            uid = new["metadata"]["uid"] if new else None
            if old and old["metadata"]["uid"] != uid and (gone := pods.pop(old["metadata"]["uid"], None)):
                gone.ending.set()
            if new and uid and new["spec"].get("nodeName") == NAME:
                if uid not in pods:
                    pods[uid] = Pod(client, new)
                    tasks.create_task(pods[uid].run())
                if "deletionTimestamp" in new["metadata"]:
                    pods[uid].ending.set()

        status = {
            "capacity": _CAPACITY,
            "allocatable": _CAPACITY,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        await client.request("POST", _NODES.path(), {"metadata": {"name": NAME}, "status": status})
        tasks.create_task(Informer(client, PODS, dict, changed).run())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        asyncio.run(main(sys.argv[1]))
