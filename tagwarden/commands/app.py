"""The `tagwarden` command."""

import importlib
import importlib.util
import sys

import typer

from tagwarden.commands.output import COULD_NOT_RUN, say
from tagwarden.pipeline.domain.errors import TagwardenError

app = typer.Typer(
    name="tagwarden",
    help="Keep modules and plugins up to date, and see what each new version will be allowed to do.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_GROUPS = "demo setup init doctor plan run console updates votes controls grants rules audit dead_letters database schema diff validate bundle module plugin blueprint notify"  # noqa: E501
for group in _GROUPS.split():
    if importlib.util.find_spec(f"tagwarden.commands.{group}"):
        app.add_typer(importlib.import_module(f"tagwarden.commands.{group}").app)


def main() -> None:
    try:
        app(prog_name="tagwarden")
    except TagwardenError as error:
        say(f"error: {error}", color="red", err=True)
        sys.exit(COULD_NOT_RUN)
