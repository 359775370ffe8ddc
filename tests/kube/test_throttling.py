"""A watch that the API server puts off, on virtual time."""

import asyncio

import pytest

from scaler.kube.errors import ApiError
from scaler.kube.informer import Informer
from scaler.kube.resources import LEASES
from tests.kube.leases import Link, Store


class Warming(Link):
    def watch(self, *_):
        raise ApiError(429, "storage is (re)initializing")


@pytest.mark.looptime
async def test_a_cache_that_is_filling_is_an_error_only_if_that_lasts():
    informer = Informer(Warming(Store()), LEASES, dict, lambda *_: None)
    task = asyncio.create_task(informer.run())
    await asyncio.sleep(9)
    assert informer.synced()
    assert informer.error() is None
    await asyncio.sleep(15)
    assert "initializing" in str(informer.error())
    task.cancel()
    await asyncio.wait([task])
