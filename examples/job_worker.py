"""A consumer that takes one message, finishes it, and exits."""

import asyncio
import os

import aio_pika


async def main() -> None:
    async with await aio_pika.connect(os.environ["AMQP_URL"]) as connection:
        queue = await (await connection.channel()).get_queue(os.environ["QUEUE"])
        # Finding no message is no failure: another Job may have been faster.
        if message := await queue.get(fail=False):
            # Acknowledged at the end, so that the broker hands it out again if this pod is lost.
            async with message.process(requeue=True):
                await asyncio.sleep(float(os.environ["SECONDS_PER_MESSAGE"]))


asyncio.run(main())
