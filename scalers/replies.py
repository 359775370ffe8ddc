"""Takes in an HTTP reply of a size that is safe to parse."""

import asyncio
from functools import lru_cache
from weakref import WeakValueDictionary

import aiohttp

from scalers.limits import ELEMENTS, REPLY, LimitError

#: Of the replies that are larger than this, only so many are taken in at once, over all endpoints.
LARGE_BYTES, LARGE_AT_ONCE = 500_000, 4
#: And so many from one address, which may stall halfway through each.
LARGE_FROM_ONE = 2
_shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
#: One of these goes with each value in JSON, and with each element and attribute in XML.
_MARKS = b",[{<="


async def read_capped(
    address: str, reply: aiohttp.ClientResponse, *, any_elements: bool = False
) -> bytearray:
    """The limits are on what it unpacks to. `any_elements` is for a caller that bounds its own parsing."""
    subject, body = f"the reply from {address}", bytearray()
    REPLY.check(subject, reply.content_length or 0, varies=True)
    try:
        if not await _fill(body, reply, LARGE_BYTES):
            share = _shares.setdefault(address, asyncio.Semaphore(LARGE_FROM_ONE))
            async with share, _large(asyncio.get_running_loop()):
                if not await _fill(body, reply, REPLY.most):
                    raise LimitError(f"{subject} {REPLY.fault()}")
            if not any_elements:
                ELEMENTS.check(subject, elements(body), varies=True)
    except BaseException:
        # The error is kept as a trigger's result, and with its traceback this frame.
        body.clear()
        raise
    return body


def elements(body: bytes | bytearray) -> int:
    return sum(map(body.count, _MARKS))


async def _fill(body: bytearray, reply: aiohttp.ClientResponse, most: int) -> bool:
    """False if there is more than `most`."""
    while len(body) <= most:
        if not (chunk := await reply.content.readany()):
            return True
        body += chunk
    return False


@lru_cache(maxsize=1)
def _large(_: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(LARGE_AT_ONCE)
