"""The least that Python can spend on a fleet's reads: the same library and loop, and nothing else."""

import asyncio
import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import aiormq
import uvloop


def cpu_of_reads(url: str, queues: Sequence[str], seconds: float) -> float:
    """In a process of its own, one passive declare for each entry, spread evenly over `seconds`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_run, url, queues, seconds).result()


def _run(url: str, queues: Sequence[str], seconds: float) -> float:
    return uvloop.run(_read(url, queues, seconds))


async def _read(url: str, queues: Sequence[str], seconds: float) -> float:
    connection = await aiormq.connect(url)
    channel = await connection.channel(publisher_confirms=False)
    started, cpu = time.monotonic(), time.process_time()
    for number, queue in enumerate(queues):
        await asyncio.sleep(started + number * seconds / len(queues) - time.monotonic())
        await channel.queue_declare(queue, passive=True)
    cpu = time.process_time() - cpu
    await connection.close()
    return cpu
