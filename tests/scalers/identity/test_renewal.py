"""On virtual time."""

import asyncio
import math

import pytest

from scalers.contract import EndpointError, SourceError
from scalers.identity.renewal import RefusedError, renewing
from tests.scalers.identity.counter import Counter

pytestmark = pytest.mark.looptime


async def test_many_users_cost_one_request_and_one_more_before_it_expires():
    grant = Counter(seconds=100, takes=1)
    users = [renewing(grant) for _ in range(16)]
    assert await asyncio.gather(*(user.get() for user in users)) == [1] * 16
    await asyncio.sleep(70)
    assert await users[0].get() == 1
    await asyncio.sleep(10)
    assert await asyncio.gather(*(user.get() for user in users)) == [2] + [1] * 15
    assert grant.asked == 2


@pytest.mark.parametrize("error", [SourceError("down"), RefusedError("down")])
async def test_a_failing_issuer_fails_nobody_until_the_credential_expires(error):
    token = renewing(grant := Counter(seconds=100))
    await token.get()
    grant.error = error
    for _ in range(96):
        await asyncio.sleep(1)
        assert await token.get() == 1
    assert grant.asked == 4
    await asyncio.sleep(4)
    with pytest.raises(EndpointError, match="down"):
        await token.get()
    grant.error = None
    await asyncio.sleep(15)
    assert await token.get() > 1


async def test_a_slow_issuer_delays_a_poll_only_briefly_while_there_is_a_credential():
    token = renewing(grant := Counter(seconds=1000))
    await token.get()
    grant.takes = 9
    await asyncio.sleep(800)
    async with asyncio.timeout(4):
        assert await token.get() == 1
    await asyncio.sleep(200)
    assert await token.get() == 3


async def test_a_cancelled_request_leaves_the_next_caller_to_ask():
    token = renewing(Counter(takes=2))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(token.get(), 1)
    assert await token.get() == 2


async def test_a_refused_credential_is_replaced_but_not_for_every_refusal():
    token = renewing(grant := Counter())
    for _ in range(20):
        await token.get()
        token.refused()
        await asyncio.sleep(1)
    assert grant.asked == 4


async def test_a_value_without_an_expiry_outlives_an_outage_but_not_a_refusal():
    secret = renewing(grant := Counter(seconds=math.inf, recheck=30))
    await secret.get()
    grant.error = SourceError("down")
    await asyncio.sleep(86400)
    assert await secret.get() == 1
    grant.error = RefusedError("deleted")
    await asyncio.sleep(15)
    with pytest.raises(RefusedError, match="deleted"):
        await secret.get()
