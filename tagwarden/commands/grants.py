"""`tagwarden revoke`"""

from typing import Annotated

import typer

from tagwarden.commands import server
from tagwarden.commands.options import ReasonOption
from tagwarden.commands.output import Output, OutputOption, print_json, say

app = typer.Typer()


@app.command()
def revoke(
    target: Annotated[str, typer.Argument(help="A Plugin's target, in a cluster or in git.")],
    values: Annotated[list[str], typer.Argument(help="Permission values, each alone or as KIND:VALUE.")],
    reason: ReasonOption = "",
    output: OutputOption = Output.TEXT,
) -> None:
    """Take permissions out of a Plugin's grant. The plugin keeps running with less.

    \b
    Example:
      tagwarden revoke prod/openfief/bank-feed metrics.vendor.example --reason "Not in the contract"
    """
    result = server.post("/grants/revoke", target=target, values=values, reason=reason)
    if output is Output.JSON:
        print_json(result)
    else:
        for permission in result["revoked"]:
            say(f"revoked {permission['kind']} {permission['value']} from {target}")
