import asyncio
from types import SimpleNamespace

import pytest

from scalers.replies import LARGE_BYTES, read_capped


def large_reply(*, ends):
    stream = asyncio.Queue()
    stream.put_nowait(b"x" * (LARGE_BYTES + 1))
    if ends:
        stream.put_nowait(b"")
    return SimpleNamespace(content_length=None, content=SimpleNamespace(readany=stream.get))


@pytest.mark.looptime
async def test_a_server_that_stalls_in_its_large_replies_holds_up_no_others():
    stalled = [asyncio.create_task(read_capped("stalling", large_reply(ends=False))) for _ in range(8)]
    await asyncio.sleep(1)
    assert len(await asyncio.wait_for(read_capped("sound", large_reply(ends=True)), 1)) > LARGE_BYTES
    for task in stalled:
        task.cancel()
    await asyncio.wait(stalled)
