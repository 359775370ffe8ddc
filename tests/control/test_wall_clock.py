"""The whole daemon on virtual time, while its wall clock jumps and the API server's doesn't."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import datetime

import pytest
from typer.testing import CliRunner

from sandbox import manifests
from scaler import daemon
from scaler.api.marks import BUSY, HELD_SINCE
from scaler.cli import app
from scaler.control.protection.witnesses import Witnesses
from scaler.kube import client, election
from scaler.kube.access import Access
from scaler.kube.clock import cluster_clock
from scaler.kube.events import timestamp
from scaler.telemetry.board import Board
from scalers import registry
from scalers.contract import Reading, Scaler, Signal
from tests.kube.memory import Memory

DAY = 86400
TRIGGER = {"type": "scripted", "metadata": {}}

pytestmark = [
    pytest.mark.looptime(noop_cycles=1),
    pytest.mark.parametrize("jump", [DAY, -DAY], ids=["forward", "back"]),
]


@dataclass(eq=False)
class World:
    """Also the source's endpoint and connection."""

    settings: daemon.Settings
    api: Memory = field(default_factory=Memory)
    messages: int = 0
    #: Seconds by which the daemon's wall clock is ahead.
    skew: float = 0
    running: asyncio.Task | None = None
    address, cheap = "source", True

    def connection(self):
        return self

    async def read(self, batch, meter):
        return [Reading(self.messages, self.messages > 0)] * len(batch)

    async def close(self):
        pass

    async def start(self):
        async def run():
            async with client.Client.open(None) as opened:
                await daemon._operate(opened, Board(), self.settings, asyncio.Event())

        await self.kill()
        self.running = asyncio.create_task(run())

    async def kill(self):
        if self.running:
            self.running.cancel()
            await asyncio.wait([self.running])
            assert self.running.cancelled(), self.running.exception()

    def scale(self, replicas=0, **spec):
        self.api.put("deployments", manifests.deployment("work", replicas))
        self.api.put("deployments", {"metadata": {"name": "work"}, "status": {"observedGeneration": 1}})
        self.api.put("scaledobjects", manifests.scaled_object("work", TRIGGER, **manifests.EAGER | spec))

    def add_pod(self, *, labelled):
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "work-1", "controller": True}
        labels = {"app": "work", "pod-template-hash": "1"} | ({BUSY: "true"} if labelled else {})
        fields = {"f:metadata": {"f:labels": {f"f:{BUSY}": {}}}}
        managed = [{"time": timestamp(self.api.now()), "fieldsV1": fields}]
        metadata = {
            "name": "work-1-a",
            "labels": labels,
            "ownerReferences": [owner],
            "managedFields": managed,
        }
        self.api.put("pods", {"metadata": metadata, "spec": {"containers": [{"name": "main"}]}})

    @property
    def replicas(self):
        return self.api.objects["deployments", "work"]["spec"]["replicas"]

    def written(self, plural):
        return [new for _, kind, _, new in self.api.writes if kind == plural]


@pytest.fixture
def settings(monkeypatch):
    """As `scaler run` makes them, without what it does to its process."""
    made = []
    with monkeypatch.context() as patch:
        patch.setattr(daemon, "run", made.append)
        for name in ("uvloop.run", "signal.signal", "gc.freeze", "scaler.telemetry.logs.configure"):
            patch.setattr(name, lambda *_, **__: None)
        assert CliRunner().invoke(app, ["run", "--leader-elect"]).exit_code == 0
    return made[0]


@pytest.fixture
async def world(settings, monkeypatch):
    made, loop = World(settings), asyncio.get_running_loop()

    class Scripted(Scaler):
        def signal(self):
            return Signal(1, "messages", "scripted", backlog=True)

        def endpoint(self):
            return made

    class Jumping(datetime):
        @classmethod
        def now(cls, tz):
            return cls.fromtimestamp(time.time(), tz)

    async def token():
        return None

    async def load_access(*_):
        return Access("memory", "ns", token)

    def call_late(when, *call, call_at=loop.call_at, **context):
        """A timer that is due within a rounding error would never let virtual time move on."""
        return call_at(round(when + 0.001, 3), *call, **context)

    monkeypatch.setattr(loop, "call_at", call_late)
    monkeypatch.setattr(registry, "find", lambda _: Scripted)
    monkeypatch.setattr(client, "load_access", load_access)
    monkeypatch.setattr(client.Client, "_transport", lambda _: made.api)
    monkeypatch.setattr(election, "datetime", Jumping)
    monkeypatch.setattr(cluster_clock, "_offset", None)
    monkeypatch.setattr(cluster_clock, "_date", None)
    virtual = {
        "time": lambda: made.api.now() + made.skew,
        "time_ns": lambda: round(time.time() * 1e9),
        "monotonic": loop.time,
        "clock_gettime": lambda _: loop.time(),
    }

    def clock(name, real):
        """Around a test, the loop itself goes by the real ones."""
        return lambda *which: (virtual[name] if loop.looptime_on else real)(*which)

    for name in virtual:
        monkeypatch.setattr(time, name, clock(name, getattr(time, name)))
    yield made
    await made.kill()


async def test_a_cooldown_lasts_as_long_as_it_says_and_status_and_events_go_on(world, jump):
    world.scale(cooldownPeriod=60)
    world.messages = 2
    await world.start()
    await asyncio.sleep(10)
    world.messages, world.skew = 0, jump
    await asyncio.sleep(55)
    assert world.replicas == 1
    await asyncio.sleep(25)
    assert world.replicas == 0
    assert world.written("scaledobjects")[-1]["status"]["desiredReplicas"] == 0
    assert "KEDAScaleTargetDeactivated" in {event["reason"] for event in world.written("events")}


async def test_a_last_active_time_from_a_wrong_clock_neither_shortens_nor_lengthens_the_next_cooldown(
    world, jump
):
    world.scale(cooldownPeriod=60)
    world.messages, world.skew = 1, jump
    await world.start()
    await asyncio.sleep(10)
    assert "lastActiveTime" in world.written("scaledobjects")[-1]["status"]
    world.messages, world.skew = 0, 0
    await world.start()
    # The Lease takes 15 s to run out.
    await asyncio.sleep(70)
    assert world.replicas == 1
    await asyncio.sleep(10)
    assert world.replicas == 0


async def test_the_initial_cooldown_runs_from_the_objects_creation(world, jump):
    world.scale(1, initialCooldownPeriod=60)
    await asyncio.sleep(30)
    world.skew = jump
    await world.start()
    await asyncio.sleep(29)
    assert world.replicas == 1
    await asyncio.sleep(6)
    assert world.replicas == 0


async def test_a_restarted_daemon_counts_a_backlog_again_one_interval_after_its_jobs_were_created(
    world, jump
):
    strategy = {"scalingStrategy": {"strategy": "eager"}}
    world.api.put("scaledjobs", manifests.scaled_job("work", manifests.job(), TRIGGER, **strategy))
    world.messages = 2
    await world.start()
    await asyncio.sleep(2)
    world.skew = jump
    await world.start()
    await asyncio.sleep(26)
    assert len(world.written("jobs")) == 2
    await asyncio.sleep(7)
    assert len(world.written("jobs")) == 4


@pytest.mark.parametrize("restart", [False, True])
async def test_a_busy_label_holds_its_pod_for_max_hold(world, jump, restart):
    world.api.put("scalingpolicies", manifests.policy("work", maxHold="60s"))
    world.add_pod(labelled=True)
    world.scale(1)
    await world.start()
    await asyncio.sleep(10)
    world.skew = jump
    if restart:
        await world.start()
    await asyncio.sleep(49)
    assert (world.replicas, BUSY in world.written("pods")[-1]["metadata"]["labels"]) == (1, True)
    await asyncio.sleep(6)
    assert (world.replicas, BUSY in world.written("pods")[-1]["metadata"]["labels"]) == (0, False)


async def test_a_probe_holds_its_pod_for_max_hold(world, jump, monkeypatch):
    monkeypatch.setattr(Witnesses, "ask", lambda _, __, pods, *___, **____: {pods[0].subject.uid: "busy"})
    world.api.put("scalingpolicies", manifests.policy("work", maxHold="60s", probe={"port": 80}))
    world.add_pod(labelled=False)
    world.scale(1)
    await world.start()
    await asyncio.sleep(10)
    assert HELD_SINCE in world.written("pods")[-1]["metadata"]["annotations"]
    world.skew = jump
    await asyncio.sleep(49)
    assert world.replicas == 1
    await asyncio.sleep(6)
    assert world.replicas == 0


async def test_the_leader_keeps_its_lease_and_a_successor_waits_for_all_of_it(world, jump):
    await world.start()
    await asyncio.sleep(10)
    world.skew = jump
    await asyncio.sleep(30)
    renewals = world.written("leases")
    assert len(renewals) >= 19
    assert renewals[0]["spec"]["renewTime"][:10] != renewals[-1]["spec"]["renewTime"][:10]
    world.skew = 2 * jump
    await world.start()
    await asyncio.sleep(14)
    assert world.written("leases")[-1]["spec"]["leaseTransitions"] == 0
    await asyncio.sleep(2)
    assert world.written("leases")[-1]["spec"]["leaseTransitions"] == 1


async def test_kedas_lease_counts_until_its_grace_is_over(world, jump):
    spec = {"holderIdentity": "keda", "renewTime": timestamp(world.api.now()), "leaseDurationSeconds": 15}
    world.api.put("leases", {"metadata": {"name": "operator.keda.sh"}, "spec": spec})
    world.scale()
    await asyncio.sleep(30)
    world.messages, world.skew = 1, jump
    await world.start()
    await asyncio.sleep(43)
    assert world.replicas == 0
    await asyncio.sleep(6)
    assert world.replicas == 1
