"""Plans updates for a repository that was pushed to, or is due a poll."""

from tagwarden.pipeline.services.context import Lanes, Pipeline
from tagwarden.pipeline.services.plan import plan_repository
from tagwarden.workers.loop import serve


async def run(pipeline: Pipeline) -> None:
    hosts = Lanes(4)

    async def plan(repository: str) -> None:
        async with hosts[repository.partition("/")[0]]:
            await plan_repository(pipeline, repository)

    await serve(pipeline, "planner", plan)
