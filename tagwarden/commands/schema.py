"""`tagwarden schema`."""

from enum import StrEnum
from typing import Annotated

import typer

from tagwarden.commands.output import Output, OutputOption, print_json

app = typer.Typer()


class Interface(StrEnum):
    OPENAPI = "openapi"
    EVENTS = "events"
    SETTINGS = "settings"


@app.command(epilog="Example: tagwarden schema settings > tagwarden.schema.json")
def schema(
    interface: Annotated[Interface, typer.Argument(help="What to describe.")],
    _: OutputOption = Output.JSON,
) -> None:
    """Print the API's OpenAPI, the events' AsyncAPI or the settings' JSON Schema."""
    match interface:
        case Interface.OPENAPI:
            from tagwarden.workers.gateway.app import create_app
            from tagwarden.workers.gateway.description import openapi_of

            print_json(openapi_of(create_app(None)))
        case Interface.EVENTS:
            from tagwarden.pipeline.adapters.bus.description import asyncapi

            print_json(asyncapi())
        case Interface.SETTINGS:
            from tagwarden.pipeline.settings.schema import settings_schema

            print_json(settings_schema())
