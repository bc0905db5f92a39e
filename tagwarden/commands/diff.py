"""`tagwarden diff`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tagwarden.commands.output import FINDING, print_json, say
from tagwarden.pipeline.domain.errors import TagwardenError

app = typer.Typer()

_SIDE = "A manifest file or folder, -, a Timoni module's folder or oci:// address, or a blueprint."


class Output(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


@app.command()
def diff(
    old: Annotated[str | None, typer.Argument(metavar="[OLD]", help=_SIDE)] = None,
    new: Annotated[
        str | None, typer.Argument(metavar="[NEW]", help="The version to compare with it.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="In place of OLD and NEW: this git revision, and the working tree."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="With --base. Default: tagwarden.yaml, if any."),
    ] = None,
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
    output: Annotated[Output, typer.Option("--output", "-o", help="How to print the result.")] = Output.TEXT,
) -> None:
    """Show what NEW is allowed to do that OLD is not.

    With --base, every bundle, Plugin and blueprint of the working tree is checked, uncommitted changes too.
    Exits 1 when a permission is gained, or when a change has a problem.

    \b
    Examples:
      helm template shop ./chart | tagwarden diff deployed.yaml -
      tagwarden diff oci://registry.example.com/shop:1.0.0 ./shop -f values.cue
      tagwarden diff --base origin/main -o markdown
    """
    if base is not None:
        from tagwarden.commands.diff_base import diff_against

        if old is not None or values or catalog or (namespace, name) != ("default", "app"):
            raise TagwardenError("with --base, the repository gives the files, names, values and catalog")
        diff_against(base, config, output, objects)
        return
    if old is None or new is None or config:
        raise TagwardenError("give OLD and NEW, or else --base REF, which --config goes with")

    from tagwarden.commands.findings import print_permission_diff
    from tagwarden.pipeline.documents.reader import read_input
    from tagwarden.pipeline.domain.review_markdown import review_markdown
    from tagwarden.pipeline.domain.reviews import Review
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
    elif output is Output.MARKDOWN:
        review = Review(gained=change.gained, lost=change.lost, diff=text)
        typer.echo(review_markdown(f"{old} -> {new}", review), nl=False)
    else:
        print_permission_diff(change)
        for line in ["", *text.splitlines()] if text else ():
            say(line, color={"+": "green", "-": "red"}.get(line[:1]))
    if change.gained:
        raise typer.Exit(FINDING)
