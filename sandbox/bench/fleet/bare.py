"""The least that Python can spend on a fleet's reads: the same library and loop, and nothing else."""

import asyncio
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

import aiormq
import uvloop
from aiormq.abc import AbstractChannel

#: As in the daemon.
_CHANNELS, _SECONDS_APART = 8, 0.2


def cpu_of_reads(url: str, queues: Sequence[str], seconds: float) -> float:
    """In a process of its own, one passive declare for each entry, in batches over `seconds`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, url, queues, seconds).result()


def _run(url: str, queues: Sequence[str], seconds: float) -> float:
    return uvloop.run(_read(url, queues, seconds))


async def _read(url: str, queues: Sequence[str], seconds: float) -> float:
    connection = await aiormq.connect(url)
    channels = [await connection.channel(publisher_confirms=False) for _ in range(_CHANNELS)]

    async def declare(channel: AbstractChannel, some: Iterator[str]) -> None:
        for queue in some:
            await channel.queue_declare(queue, passive=True)

    started, cpu, batches = time.monotonic(), time.process_time(), round(seconds / _SECONDS_APART)
    for number in range(batches):
        await asyncio.sleep(started + number * _SECONDS_APART - time.monotonic())
        batch = iter(queues[number::batches])
        await asyncio.gather(*(declare(channel, batch) for channel in channels))
    cpu = time.process_time() - cpu
    await connection.close()
    return cpu
