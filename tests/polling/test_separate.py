"""Requests of very different lengths to one endpoint, on virtual time."""

import asyncio

import pytest

from tests.polling.test_poller import EVERY_SECOND, Source, polling

pytestmark = pytest.mark.looptime


class Database(Source):
    """A trigger's queue is the seconds that its request takes."""

    cheap = False

    def request_of(self, scaler):
        return float(scaler.queue)

    async def read(self, batch, meter):
        assert len(set(map(self.request_of, batch))) == 1
        results = await super().read(batch, meter)
        await asyncio.sleep(self.request_of(batch[0]))
        return results


async def test_a_slow_request_keeps_no_other_result_waiting():
    async with polling() as subscribe:
        database = Database()
        slow, quick = (subscribe(database, EVERY_SECOND, seconds) for seconds in ("20", "0"))
        await asyncio.sleep(0.01)
        assert (slow.result, quick.result.value) == (None, 1)
        await asyncio.sleep(21)
        assert slow.result.value == 1
    assert set(database.gaps("0")) == {1}
    assert database.closed == 1
