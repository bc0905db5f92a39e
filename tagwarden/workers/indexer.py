"""Keeps each source's targets and permission history up with its newest revision."""

from tagwarden.pipeline.services.context import Pipeline
from tagwarden.workers.loop import serve


async def run(pipeline: Pipeline) -> None:
    async def index(name: str) -> None:
        if (source := pipeline.sources.get(name)) and (outages := await source.index(pipeline)):
            raise outages[0]

    await serve(pipeline, "indexer", index)
