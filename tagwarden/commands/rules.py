"""`tagwarden rules`"""

from typing import Annotated, Any

import typer

from tagwarden.commands import server
from tagwarden.commands.options import DEFAULT_SETTINGS, SettingsOption
from tagwarden.commands.output import Output, OutputOption, print_json, print_table, say

app = typer.Typer(name="rules", help="Try rules before they decide anything.", no_args_is_help=True)


@app.command(epilog="Example: tagwarden rules test -c proposed.yaml")
def test(
    config: SettingsOption = DEFAULT_SETTINGS,
    limit: Annotated[int, typer.Option(min=1, max=5000, help="How many of the newest updates to try.")] = 500,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show how the rules in a settings file would have decided the server's past updates."""
    from tagwarden.pipeline.settings.loading import load_rules

    page = server.post("/rules/test", rules=load_rules(config), limit=limit)
    if output == Output.JSON:
        print_json(page)
        return
    differing = [each for each in page["items"] if each["differs"]]
    if differing:
        rows = (
            (d["id"], d["target"], d["version"], _outcome(d["was"]), _outcome(d["wouldBe"]))
            for d in differing
        )
        print_table(("id", "target", "version", "was", "would be"), rows)
    say(f"{len(differing)} of {len(page['items'])} decisions would differ.")


def _outcome(outcome: dict[str, Any]) -> str:
    whom = (
        f" {outcome['quorum']} of {', '.join(outcome['approvers']) or 'anyone'}" if outcome["quorum"] else ""
    )
    return f"{outcome['action']}{whom} ({outcome['rule']})"
