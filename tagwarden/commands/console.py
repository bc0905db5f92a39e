"""`tagwarden console`."""

from typing import Annotated

import typer

from tagwarden.commands import server
from tagwarden.commands.output import Output, OutputOption, print_json, say

app = typer.Typer()


@app.command(epilog="Example: tagwarden console /permissions")
def console(
    path: Annotated[str, typer.Argument(metavar="[PATH]", help="The page to land on.")] = "/",
    output: OutputOption = Output.TEXT,
) -> None:
    """Print a link that signs you in to the web console, once."""
    from urllib.parse import quote

    link = server.post("/sign-in-links", path="/" + quote(path.lstrip("/"), safe="/?&=%*+:"))
    if output == Output.JSON:
        print_json(link)
    else:
        say(link["url"])
