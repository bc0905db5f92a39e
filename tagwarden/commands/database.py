"""`tagwarden database`: backups, and the move to PostgreSQL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tagwarden.commands.options import DEFAULT_SETTINGS, SettingsOption
from tagwarden.commands.output import FINDING, Output, OutputOption, print_json, say
from tagwarden.pipeline.domain.errors import TagwardenError

if TYPE_CHECKING:
    from tagwarden.pipeline.adapters.store.database import Store
    from tagwarden.pipeline.domain.chain import Verdict

app = typer.Typer()
database = typer.Typer(help="Back up the database, or move it to PostgreSQL.", no_args_is_help=True)
app.add_typer(database, name="database")


@database.command(epilog="Example: tagwarden database backup /backups/tagwarden-2026-03-01.db")
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="It must not exist yet.")],
    config: SettingsOption = DEFAULT_SETTINGS,
    output: OutputOption = Output.TEXT,
) -> None:
    """Copy the SQLite database to a file and verify the copy's chain. Tagwarden may keep running."""
    import asyncio

    from tagwarden.pipeline.services.audit.backup import back_up

    async def run() -> "Verdict":
        async with existing_store(config) as store:
            return await back_up(store, file)

    report(asyncio.run(run()), output, f"Wrote {file}.", file=str(file))


@database.command(epilog="Example: tagwarden database copy --to postgresql://tagwarden@db/tagwarden")
def copy(
    to: Annotated[
        str,
        typer.Option(metavar="URL", help="An empty PostgreSQL database. PGPASSWORD may hold its password."),
    ],
    config: SettingsOption = DEFAULT_SETTINGS,
    output: OutputOption = Output.TEXT,
) -> None:
    """Copy every table from SQLite to PostgreSQL and verify the chain there. Stop Tagwarden first."""
    import asyncio
    from contextlib import AsyncExitStack

    from tagwarden.pipeline.adapters.store.database import Store
    from tagwarden.pipeline.services.audit.backup import copy_database

    if not to.startswith(("postgresql://", "postgres://")):
        raise TagwardenError("--to: expected a URL that starts with postgresql://")

    async def run() -> tuple["Verdict", dict[str, int]]:
        async with existing_store(config) as store, AsyncExitStack() as stack:
            destination = Store(to)
            stack.push_async_callback(destination.close)
            return await copy_database(store, destination)

    verdict, counts = asyncio.run(run())
    done = f"Copied {sum(counts.values()):,} rows of {len(counts)} tables. Set `database` to the new URL."
    report(verdict, output, done if counts else "Nothing was copied.", tables=counts)


def report(verdict: "Verdict", output: Output, remark: str, **details: Any) -> None:
    """Exits with a finding if the chain is broken."""
    if output == Output.JSON:
        print_json(verdict.to_json() | details)
    else:
        if verdict.problems:
            say("The chain is broken.", color="red", bold=True)
        else:
            say(f"The chain is intact: {verdict.head.seq:,} entries, head {verdict.head}", color="green")
        for line in (*verdict.problems, remark):
            say(line)
    if verdict.problems:
        raise typer.Exit(FINDING)


@asynccontextmanager
async def existing_store(config: Path) -> AsyncIterator["Store"]:
    """Neither created nor migrated: it may be a backup, or open only to reading."""
    from sqlalchemy.exc import DBAPIError

    from tagwarden.pipeline.adapters.store.copying import has_schema, sqlite_file
    from tagwarden.pipeline.adapters.store.database import Store
    from tagwarden.pipeline.settings.loading import load_settings

    store = Store(load_settings(config).database_url)
    try:
        if (file := sqlite_file(store)) and not file.is_file():
            raise TagwardenError(f"{config}: there is no database at {file}")
        async with store.reading() as db:
            if not await has_schema(db):
                raise TagwardenError(f"{config}: Tagwarden has never run on this database")
        yield store
    except DBAPIError as error:
        raise TagwardenError(f"the database refused: {error.orig}") from error
    finally:
        await store.close()
