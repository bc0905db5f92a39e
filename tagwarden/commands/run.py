"""`tagwarden up` and `tagwarden worker`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tagwarden.commands.options import DEFAULT_SETTINGS, SettingsOption
from tagwarden.commands.output import Output, OutputOption
from tagwarden.pipeline.domain.errors import TagwardenError
from tagwarden.workers import WORKERS

if TYPE_CHECKING:
    from tagwarden.pipeline.settings.model import Settings

app = typer.Typer()


@app.command(epilog="Example: tagwarden up -c tagwarden.yaml")
def up(config: SettingsOption = DEFAULT_SETTINGS, output: OutputOption = Output.TEXT) -> None:
    """Run the gateway and every worker in one process."""
    from tagwarden.pipeline.settings.loading import load_settings

    _run(load_settings(config), list(WORKERS), output)


@app.command(epilog="Example: tagwarden worker validator approver -c tagwarden.yaml")
def worker(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help=", ".join(WORKERS))],
    config: SettingsOption = DEFAULT_SETTINGS,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run some of the workers. Any number of copies may run."""
    from tagwarden.pipeline.settings.loading import load_settings

    if unknown := [name for name in names if name not in WORKERS]:
        raise TagwardenError(f"there is no worker named {unknown[0]}; the workers are {', '.join(WORKERS)}")
    settings = load_settings(config)
    if not settings.nats:
        raise TagwardenError(
            f"{config}: separate workers need a `nats` setting; `tagwarden up` runs without one"
        )
    _run(settings, names, output)


def _run(settings: "Settings", names: Sequence[str], output: Output) -> None:
    import asyncio
    import logging
    import signal
    from contextlib import suppress

    from tagwarden.wiring import open_pipeline, run_workers
    from tagwarden.workers.logs import configure_logging

    async def until_signalled() -> None:
        task = asyncio.current_task()
        assert task
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        with suppress(asyncio.CancelledError):
            async with open_pipeline(settings) as pipeline:
                address = f" at {settings.url}" if "gateway" in names else ""
                logging.getLogger("tagwarden").info("running %s%s", ", ".join(names), address)
                await run_workers(pipeline, names)

    configure_logging(json=output == Output.JSON or settings.log == "json")
    asyncio.run(until_signalled())
