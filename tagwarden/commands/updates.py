"""`tagwarden updates`"""

from typing import Annotated, Any
from urllib.parse import quote

import typer

from tagwarden.commands import server
from tagwarden.commands.options import TargetArgument, UpdateArgument
from tagwarden.commands.output import Output, OutputOption, print_json, print_table, say

app = typer.Typer(name="updates", help="List updates, read their reviews, and ask why.", no_args_is_help=True)


@app.command("list", epilog="Example: tagwarden updates list --state pending")
def list_updates(
    state: Annotated[list[str] | None, typer.Option(help="Only these states, such as pending.")] = None,
    target: Annotated[str | None, typer.Option(help="Only this target's.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, max=1000, help="Only the newest so many.")] = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """List updates, newest first."""
    if limit:
        page = server.get("/updates", state=state, target=target, limit=limit)
    else:
        page = {"items": list(server.items("/updates", state=state, target=target, limit=1000)), "next": None}
    if output == Output.JSON:
        print_json(page)
    elif updates := page["items"]:
        rows = (
            (
                u["id"],
                u["state"],
                u["target"],
                label(u["from"]),
                label(u["to"]),
                len(u["gained"]),
                _brief(u["reason"]),
            )
            for u in updates
        )
        print_table(("id", "state", "target", "from", "to", "gained", "reason"), rows)
    else:
        say("No updates. `tagwarden targets` shows what is watched.")


@app.command(epilog="Example: tagwarden updates show 3f6d4cec53c5 --diff")
def show(
    id: UpdateArgument,
    diff: Annotated[bool, typer.Option("--diff", help="Also show how the objects change.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show what an update will newly be allowed to do."""
    update = server.get(f"/updates/{quote(id, safe='')}")
    if output == Output.JSON:
        print_json(update)
    else:
        _print_update(update, diff)


@app.command(epilog="Example: tagwarden updates explain 'fleet/bundles/shop.cue#redis'")
def explain(target: TargetArgument, output: OutputOption = Output.TEXT) -> None:
    """Say why a target is or is not moving."""
    explanation = server.get("/targets/explain", target=target)
    if output == Output.JSON:
        print_json(explanation)
        return
    say(explanation["target"], bold=True)
    for reason in explanation["reasons"]:
        say(f"  {reason}")


def label(version: dict[str, str]) -> str:
    return version["version"] or version["digest"][:19] or "local"


def _brief(reason: str) -> str:
    line = " ".join(reason.split())
    return line if len(line) <= 80 else line[:79] + "…"


def _print_update(update: dict[str, Any], with_diff: bool) -> None:
    from pydantic import TypeAdapter

    from tagwarden.commands.reviews import print_review
    from tagwarden.pipeline.domain.reviews import Review

    review = TypeAdapter(Review).validate_python(update)
    say(f"{update['target']}: {label(update['from'])} -> {label(update['to'])}", bold=True)
    approvals = ", ".join(update["approvedBy"])
    if update["state"] == "pending":
        among = ", ".join(update["approvers"]) or "any approver"
        approvals = f"{len(update['approvedBy'])} of {update['quorum']} from {among}" + (
            approvals and f": {approvals}"
        )
    reason = "" if review.problems else update["reason"]
    facts = {
        "state": update["state"] + (reason and f" ({reason})"),
        "digest": update["to"]["digest"],
        "approvals": approvals,
        "commit": update["commit"],
        "request": update["link"],
    }
    for name, value in facts.items():
        if value:
            say(f"  {name:<10}{value}")
    if update["fingerprint"]:
        say()
        print_review(review, with_diff=with_diff)
