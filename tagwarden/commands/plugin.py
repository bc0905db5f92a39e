"""`tagwarden plugin`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tagwarden.commands.output import FINDING, Output, OutputOption, print_json, say
from tagwarden.pipeline.domain.errors import InvalidInput, TagwardenError

if TYPE_CHECKING:
    from tagwarden.pipeline.formats.openfief.files import Pair

app = typer.Typer(name="plugin", help="Check OpenFief plugins.", no_args_is_help=True)


@app.command()
def check(
    files: Annotated[
        list[Path], typer.Argument(help="Files or folders with Plugins and their grants, or -.")
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Also exit 1 when approval is pending.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Validate Plugins, and show what their grants allow and what still needs approval.

    Exits 1 when a Plugin or its grant is invalid, or has a field that Tagwarden does not know.

    \b
    Example:
      tagwarden plugin check examples/fleet/plugins
    """
    from tagwarden.pipeline.formats.openfief.files import pair_up, written_in
    from tagwarden.pipeline.kube.manifests import documents_at

    documents = [document for path in dict.fromkeys(files) for document in documents_at(path)]
    pairs = list(pair_up(written_in(documents)).values())
    if not pairs:
        raise TagwardenError(f"found no Plugin (openfief.io/v1alpha1) in {', '.join(map(str, files))}")
    reports = [_report(pair) for pair in pairs]
    if output is Output.JSON:
        print_json(reports)
    else:
        for pair in pairs:
            _print(pair)
    if any(not r["valid"] or r["unknown"] or (strict and r["pendingApproval"]) for r in reports):
        raise typer.Exit(FINDING)


@app.command()
def push(
    manifest: Annotated[Path, typer.Argument(help="A plugin manifest in YAML or JSON, or -.")],
    reference: Annotated[str, typer.Argument(help="Where to push it: HOST/REPOSITORY:TAG.")],
    output: OutputOption = Output.TEXT,
) -> None:
    """Publish a sample image that holds only a manifest, to rehearse an update. It cannot run.

    \b
    Example:
      tagwarden plugin push examples/plugins/bank-feed/1.1.0.yaml 127.0.0.1:5000/plugins/bank-feed:1.1.0
    """
    from tagwarden.pipeline.adapters.registry.client import Registries
    from tagwarden.pipeline.documents.reader import parse_documents, read_input
    from tagwarden.pipeline.domain.references import parse_reference
    from tagwarden.pipeline.formats.openfief.image import push_sample
    from tagwarden.pipeline.formats.openfief.reading import plain

    target, documents = parse_reference(reference), parse_documents(*read_input(manifest))
    if not target.tag or target.digest:
        raise TagwardenError(f"{reference} must end in a tag, such as :1.0.0")
    if len(documents) != 1:
        raise TagwardenError(f"{manifest} has {len(documents)} documents, and must have one")
    if not isinstance(documents[0].value, dict) or "capabilities" not in documents[0].value:
        raise InvalidInput(documents[0].problem((), "InvalidSpec", "not a manifest: it has no capabilities"))
    digest = push_sample(Registries(), target.repository, [target.tag], plain(documents[0].value), target.tag)
    image = f"{target.repository}@{digest}"
    if output is Output.JSON:
        print_json({"repository": target.repository, "tag": target.tag, "digest": digest, "image": image})
    else:
        say(image)


def _report(pair: "Pair") -> dict[str, Any]:
    from tagwarden.pipeline.formats.openfief.rights import as_spec

    plugin, problems = pair.plugin, pair.problems()
    return {
        "name": plugin.name,
        "valid": not problems,
        "requested": as_spec(plugin.request.rights),
        "granted": as_spec(plugin.granted),
        "effective": {} if problems else as_spec(plugin.effective),
        "pendingApproval": as_spec(plugin.pending),
        "unknown": [field.path for field in (*plugin.request.unknown, *plugin.grant.unknown)],
        "problems": [problem.to_json() for problem in problems],
    }


def _print(pair: "Pair") -> None:
    from tagwarden.pipeline.formats.openfief.rights import in_order

    plugin, problems = pair.plugin, pair.problems()
    unknown = (*plugin.request.unknown, *plugin.grant.unknown)
    if problems:
        say(f"{plugin.name}: invalid", color="red", bold=True)
    elif plugin.pending or unknown:
        say(
            f"{plugin.name}: needs approval{'' if pair.grants else ' (it has no grant)'}",
            color="yellow",
            bold=True,
        )
    else:
        say(f"{plugin.name}: valid, and all that it asks for is granted", color="green", bold=True)
    for problem in problems:
        say(f"  {problem}", color="red")
    surplus = frozenset() if plugin.request.faults else plugin.granted - plugin.request.rights
    for label, rights in (("effective", plugin.effective), ("pending", plugin.pending), ("unused", surplus)):
        for permission in (right.permission(plugin.name) for right in in_order(rights)):
            say(f"  {label:<10} {permission.kind:<11} {permission.value}")
    for field in unknown:
        say(f"  {'unknown':<10} {field.path}", color="yellow")
