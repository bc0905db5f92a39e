"""Compile Cloudify blueprints from Python.

>>> from tagwarden import cloudify
>>> result = cloudify.compile("examples/fleet/blueprints/inventory/blueprint.yaml", "examples/fleet/catalog")
>>> result.require().nodes["service"].host
'vm'
>>> cloudify.permissions(result.require())[0].sentence
'The blueprint may read the secret inventory_db_password.'
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tagwarden.pipeline.formats.cloudify.compiler import Compilation, compile_file
from tagwarden.pipeline.formats.cloudify.model import Blueprint
from tagwarden.pipeline.formats.cloudify.permissions import blueprint_permissions as permissions

__all__ = ["Blueprint", "Compilation", "compile", "permissions"]


def compile(
    path: str | PathLike[str],
    catalog: str | PathLike[str] | None = None,
    *,
    inputs: Mapping[str, Any] | None = None,
    root: str | PathLike[str] | None = None,
) -> Compilation:
    """Compile a blueprint, without the network.

    With `inputs`, even empty, their values are checked and the static functions are evaluated.
    Imports and scripts must lie inside `root`, by default the blueprint's folder.
    The blueprint's problems are in the result. InvalidInput means that it or the catalog is unreadable.
    """
    return compile_file(
        Path(path),
        None if catalog is None else Path(catalog),
        inputs=None if inputs is None else dict(inputs),
        root=None if root is None else Path(root),
    )
