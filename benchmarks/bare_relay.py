"""The floor for webhook intake: FastAPI to JetStream to one INSERT for each batch, and nothing else."""

import asyncio
import sys
from contextlib import asynccontextmanager, suppress

import aiosqlite
import nats
import uvicorn
from fastapi import FastAPI, Request, Response

port, nats_url, database = sys.argv[1:]


async def store(subscription, db):
    while True:
        with suppress(TimeoutError):
            batch = await subscription.fetch(100, 1)
            await db.executemany("INSERT INTO events VALUES (?)", [(message.data,) for message in batch])
            await db.commit()
            for message in batch:
                await message.ack()


@asynccontextmanager
async def lifespan(app):
    async with await nats.connect(nats_url) as client, aiosqlite.connect(database) as db:
        await db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (body)"
        )
        app.state.js = client.jetstream()
        await app.state.js.add_stream(name="BARE", subjects=["bare"])
        storing = asyncio.create_task(store(await app.state.js.pull_subscribe("bare", "store"), db))
        yield
        storing.cancel()


app = FastAPI(lifespan=lifespan)


@app.get("/readyz")
async def ready():
    return Response()


@app.post("/hooks/main")
async def hook(request: Request):
    await app.state.js.publish("bare", await request.body())
    return Response()


uvicorn.run(app, port=int(port), access_log=False)
