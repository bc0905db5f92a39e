"""`tagwarden audit export` and `tagwarden audit verify`"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagwarden.commands import server
from tagwarden.commands.database import existing_store, report
from tagwarden.commands.output import Output, OutputOption
from tagwarden.pipeline.domain.errors import TagwardenError

if TYPE_CHECKING:
    from tagwarden.pipeline.domain.chain import Head, Verdict

DatabaseOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="Read the database of these settings, not a server."),
]


def export(config: DatabaseOption = None, output: OutputOption = Output.JSON) -> None:
    """Write the whole journal to standard output, one JSON object on each line."""
    if config is None:
        with server.request("GET", "/audit/export", {}) as response:
            for chunk in response.iter_bytes():
                typer.echo(chunk.decode("ascii"), nl=False)
        return

    import asyncio

    from tagwarden.pipeline.services.audit import log

    async def write() -> None:
        async with existing_store(config) as store:
            _, chunks = await log.export(store)
            async for chunk in chunks:
                typer.echo(chunk.decode("ascii"), nl=False)

    asyncio.run(write())


def verify(
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="An export, or - for standard input.")
    ] = None,
    heads: Annotated[
        list[str] | None,
        typer.Option("--head", metavar="SEQ:HASH", help="A head that you kept elsewhere. May be repeated."),
    ] = None,
    config: DatabaseOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Check the journal's hash chain: the server's, an exported file's or a database's."""
    from tagwarden.pipeline.domain.chain import Head

    if file and config:
        raise TagwardenError("give an exported file or --config, not both")
    try:
        known = [Head.parse(head) for head in heads or ()]
    except ValueError as error:
        raise TagwardenError(f"--head: {error}") from None
    if file is not None:
        verdict = _verify_file(file, known)
    else:
        verdict = _verify_database(config, known) if config else _verify_server(known)

    if verdict.problems:
        remark = f"The first {verdict.head.seq:,} entries agree with each other."
    elif known:
        remark = f"Nothing up to entry {max(known).seq} has changed since you kept its hash."
    else:
        remark = "To rule out a cut or wholly rewritten chain, give --head with a head kept elsewhere."
    report(verdict, output, remark)


def _verify_file(file: str, known: list["Head"]) -> "Verdict":
    from tagwarden.pipeline.domain.chain import MAX_LINE, ChainCheck

    check = ChainCheck(known, "standard input" if file == "-" else file)
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            all(map(check.add_line, iter(lambda: stream.readline(MAX_LINE + 1), b"")))
    except OSError as error:
        raise TagwardenError(f"cannot read {file}: {error.strerror}") from error
    return check.verdict()


def _verify_server(known: list["Head"]) -> "Verdict":
    """The hashes are computed here: a server's word on its own journal would prove nothing."""
    from tagwarden.pipeline.domain.chain import HEAD_HEADER, ChainCheck, Head

    check = ChainCheck(known)
    with server.request("GET", "/audit/export", {}) as response:
        try:
            recorded = Head.parse(response.headers.get(HEAD_HEADER, ""))
        except ValueError:
            raise TagwardenError(f"the server's answer has no valid {HEAD_HEADER} header") from None
        all(check.add_line(line.encode()) for line in response.iter_lines())
    return check.verdict(recorded)


def _verify_database(config: Path, known: list["Head"]) -> "Verdict":
    import asyncio

    from tagwarden.pipeline.services.audit.log import verify_store

    async def read() -> "Verdict":
        async with existing_store(config) as store:
            return await verify_store(store, *known)

    return asyncio.run(read())
