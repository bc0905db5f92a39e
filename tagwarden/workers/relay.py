"""Publishes the journal on the bus, in order.

Every process relays, so an entry leaves as soon as it is committed. JetStream drops the repeats by their id.
"""

import asyncio
from contextlib import suppress

from tagwarden.pipeline.adapters.store.journal import advance_cursor, cursor_of, entries_after
from tagwarden.pipeline.services.context import Pipeline
from tagwarden.workers.loop import keep_running

CURSOR = "relay"
# How often the place is shared, and entries are picked up that a crashed process left unpublished.
ROUND_SECONDS = 1.0


async def run(pipeline: Pipeline) -> None:
    await keep_running("relay", lambda: _relay_for_a_round(pipeline), 0)


async def _relay_for_a_round(pipeline: Pipeline) -> None:
    store, clock = pipeline.store, asyncio.get_running_loop().time
    async with store.reading() as db:
        start = place = await cursor_of(db, CURSOR) or 0
    end = clock() + ROUND_SECONDS
    while clock() < end:
        store.appended.clear()
        async with store.reading() as db:
            entries = await entries_after(db, place, 500)
        for entry in entries:
            await pipeline.bus.publish(entry.as_event())
            place = entry.seq
        if len(entries) < 500:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(end):
                    await store.appended.wait()
    if place > start:
        await advance_cursor(store, CURSOR, place)
