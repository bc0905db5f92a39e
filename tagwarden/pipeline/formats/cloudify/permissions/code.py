"""Which code runs, and whether on a host or on the manager, which holds every deployment's secrets."""

from collections.abc import Iterator
from typing import Any

from tagwarden.pipeline.domain.permissions import Permission, Risk
from tagwarden.pipeline.formats.cloudify.calls import calls_in
from tagwarden.pipeline.formats.cloudify.model import Run, runs
from tagwarden.pipeline.formats.cloudify.permissions.evidence import (
    Audit,
    Evidence,
    fingerprint,
    without_credentials,
)
from tagwarden.pipeline.formats.cloudify.reading.grammar import is_inline_script
from tagwarden.pipeline.formats.cloudify.sites import scope_of

# The inputs through which the script, fabric and ansible plugins are given code to run.
_FILE_INPUTS = ("script_path", "playbook_path", "site_yaml_path", "tasks_file", "task_mapping")
_TEXT_INPUTS = ("script_source", "commands")


def operations(audit: Audit) -> Iterator[Evidence]:
    """Each operation holds its own permission: one that moves is seen even if its task already ran there."""
    blueprint = audit.blueprint
    for run in runs(blueprint.nodes):
        operation, at = run.operation, blueprint.origin.places["plugins"][run.operation.plugin]
        scope = scope_of(run.node, run.source, run.target)
        inputs = {
            name: audit.by_default(operation.inputs[name], scope, run.node.at)
            for name in (*_FILE_INPUTS, *_TEXT_INPUTS)
            if name in operation.inputs
        }
        plugin = audit.plugin_behind(at, operation.at, nodes=[run.node])
        actor = f"The {run.name.rpartition('.')[2]} operation of {run.node.name}"
        for permission in _runs(
            audit, operation.plugin, operation.operation, inputs, run.on_host, _holder(run), actor
        ):
            yield Evidence(permission, plugin)


def workflows(audit: Audit) -> Iterator[Evidence]:
    places = audit.blueprint.origin.places
    for name, workflow in audit.blueprint.workflows.items():
        inputs = {key: each.get("default") for key, each in workflow.parameters.items()}
        plugin = audit.plugin_behind(places["plugins"][workflow.plugin], places["workflows"][name])
        holder, actor = f"workflow {name}", f"The workflow {name}"
        for permission in _runs(audit, workflow.plugin, workflow.operation, inputs, False, holder, actor):
            yield Evidence(permission, plugin)


def _holder(run: Run) -> str:
    name = run.name.removeprefix("cloudify.interfaces.")
    if run.source and run.target:
        side = "source" if run.node is run.source else "target"
        return f"{run.source.name}->{run.target.name} {side} {name}"
    return f"{run.node.name} {name}"


def _runs(
    audit: Audit, plugin: str, task: str, inputs: dict[str, Any], on_host: bool, holder: str, actor: str
) -> Iterator[Permission]:
    place = "on a host" if on_host else "on the manager"
    risk: Risk = "high" if on_host else "critical"
    scripts = [_script(name, inputs[name]) for name in (*_FILE_INPUTS, *_TEXT_INPUTS) if inputs.get(name)]
    # Cloudify's own agent installer and workflows are part of every deployment.
    is_routine = plugin in audit.blueprint.origin.base_plugins and not task.startswith("script_runner.")
    yield Permission(
        "executor",
        f"{plugin}.{task} {place}",
        "low" if is_routine else risk,
        where=holder,
        holder=holder,
        sentence=f"{actor} runs {plugin}.{task} {place}.",
    )
    for script in scripts:
        sentence = f"{actor} runs the script {script} {place}."
        yield Permission("script", f"{script} {place}", risk, holder, holder, sentence)


def _script(name: str, value: Any) -> str:
    if next(calls_in(value), None):
        return f"computed:{fingerprint(value)}"
    if name in _FILE_INPUTS and isinstance(value, str) and not is_inline_script(value):
        return without_credentials(value)
    return f"inline:{fingerprint(value)}"
