"""A consumer that commits each message when it is done, and finishes it before it stops."""

import asyncio
import os
import signal
from contextlib import suppress

from aiokafka import AIOKafkaConsumer
from aiokafka.errors import CommitFailedError, IllegalStateError


async def main() -> None:
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    async with AIOKafkaConsumer(
        os.environ["TOPIC"],
        bootstrap_servers=os.environ["KAFKA_SERVERS"],
        group_id=os.environ["GROUP"],
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        # Members learn of a rebalance from their heartbeats, and the group waits for the slowest.
        heartbeat_interval_ms=500,
    ) as consumer:
        while not stopping.is_set():
            for partition, (message,) in (await consumer.getmany(timeout_ms=500, max_records=1)).items():
                await asyncio.sleep(float(os.environ["SECONDS_PER_MESSAGE"]))
                # If the partition has gone to another member, that one gets the message again.
                with suppress(CommitFailedError, IllegalStateError):
                    await consumer.commit({partition: message.offset + 1})


asyncio.run(main())
