"""`tagwarden diff`"""

from pathlib import Path
from typing import Annotated

import typer

from tagwarden.commands.output import FINDING, Output, OutputOption, print_json, say
from tagwarden.pipeline.domain.errors import TagwardenError

app = typer.Typer()

_SIDE = "A manifest file or folder, -, a Timoni module's folder or oci:// address, or a blueprint."


@app.command()
def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The version to compare with it.")],
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="For a module's instance, and objects that name none.")
    ] = "default",
    name: Annotated[str, typer.Option(help="The name of a module's instance.")] = "app",
    values: Annotated[
        list[Path] | None,
        typer.Option("--values", "-f", help="A file of values for modules. Later ones win."),
    ] = None,
    catalog: Annotated[
        Path | None, typer.Option(help="The folder of a blueprint's plugins and imports.")
    ] = None,
    objects: Annotated[
        bool, typer.Option("--objects", help="Also show how objects change, secrets masked.")
    ] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show what NEW is allowed to do that OLD is not.

    Exits 1 when a permission is gained.

    \b
    Examples:
      helm template shop ./chart | tagwarden diff deployed.yaml -
      tagwarden diff oci://registry.example.com/shop:1.0.0 ./shop -f values.cue
    """
    from tagwarden.commands.findings import print_permission_diff
    from tagwarden.pipeline.documents.reader import read_input
    from tagwarden.pipeline.formats.compare import Options, compare_versions, load_versions
    from tagwarden.pipeline.formats.timoni.modules.values import parse_values
    from tagwarden.pipeline.kube.diff import masked_diff

    if [old, new, *map(str, values or ())].count("-") > 1:
        raise TagwardenError("standard input can be read only once")
    options = Options(name, namespace, [parse_values(*read_input(path)) for path in values or ()], catalog)
    before, after = load_versions(old, new, options)
    change = compare_versions(before, after, namespace)
    text = masked_diff(before.objects, after.objects) if objects else ""
    if output is Output.JSON:
        print_json({**change.to_json(), **({"diff": text} if objects else {})})
    else:
        print_permission_diff(change)
        for line in ["", *text.splitlines()] if text else ():
            say(line, color={"+": "green", "-": "red"}.get(line[:1]))
    if change.gained:
        raise typer.Exit(FINDING)
