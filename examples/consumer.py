"""Print each applied update. Stopped and started again, it goes on where it left off.

Run it with: NATS_URL=nats://127.0.0.1:4222 python examples/consumer.py
"""

import asyncio
import json
import os

import nats


async def main() -> None:
    connection = await nats.connect(os.environ["NATS_URL"])
    subscription = await connection.jetstream().subscribe("tagwarden.update.applied", durable="my-consumer")
    async for message in subscription.messages:
        update = json.loads(message.data)["data"]
        print(update["target"], update["to"]["version"], "approved by", *update["approvedBy"], flush=True)
        await message.ack()


asyncio.run(main())
