"""Blueprints and plugins for tests."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import yaml

from tagwarden import cloudify
from tagwarden.pipeline.adapters.registry.client import Registries
from tagwarden.pipeline.formats.cloudify import artifacts
from tests.support.paths import EXAMPLES

PLUGIN = "inventory-plugin"
BLUEPRINT = "blueprints/inventory/blueprint.yaml"
BASE_TYPES = (EXAMPLES / "fleet/catalog/types/types.yaml").read_text()


def write(folder, files):
    """Each file is bytes, text, or anything else as YAML."""
    for name, content in files.items():
        if not isinstance(content, bytes | str):
            content = (
                json.dumps(content) if name.endswith(".json") else yaml.safe_dump(content, sort_keys=False)
            )
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def compile_text(folder, text, files=None, *, version="1_5", imports=(), **options):
    """Compiles `text` under two lines: the version, and an import of the example's base types."""
    head = f"tosca_definitions_version: cloudify_dsl_{version}\nimports: {['types.yaml', *imports]}\n"
    write(folder, {"blueprint.yaml": head + text, "types.yaml": BASE_TYPES, **(files or {})})
    return cloudify.compile(folder / "blueprint.yaml", **options)


def contained_in(target):
    relationship = f"{{type: cloudify.relationships.contained_in, target: {target}}}"
    return f"{{type: cloudify.nodes.Root, relationships: [{relationship}]}}"


def reasons(result):
    return [problem.reason for problem in result.problems]


def example_files(version="1.0.0"):
    """The example blueprint and its catalog, by path in a repository. `version` may be a range."""
    fleet = EXAMPLES / "fleet"
    paths = [fleet / BLUEPRINT, *(path for path in (fleet / "catalog").rglob("*") if path.is_file())]
    files = {path.relative_to(fleet).as_posix(): path.read_text() for path in paths}
    files[BLUEPRINT] = files[BLUEPRINT].replace("version=1.0.0", f"version={version}")
    return files


def push_plugin(repository, version, *, like="1.0.0", change=None):
    """Publishes the example plugin as `version`, and gives its Release.

    `like="1.1.0"` moves an operation to the manager. `change` may alter the parsed plugin.yaml.
    """
    plugin = yaml.safe_load((EXAMPLES / "blueprint-plugins" / PLUGIN / like / "plugin.yaml").read_text())
    plugin["plugins"]["inventory"]["package_version"] = version
    if change:
        change(plugin)
    with tempfile.TemporaryDirectory() as folder, closing(Registries()) as registries:
        write(Path(folder), {"plugin.yaml": plugin, f"inventory_plugin-{version}.wgn": b"wheels"})
        return artifacts.push_plugin(registries, Path(folder), repository)
