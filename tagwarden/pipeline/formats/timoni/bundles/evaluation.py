"""A bundle's files evaluated to its instances."""

import json
from dataclasses import dataclass
from typing import Any

from tagwarden.pipeline.domain.errors import InvalidInput
from tagwarden.pipeline.domain.problems import Problem
from tagwarden.pipeline.formats.timoni.bundles.files import Files
from tagwarden.pipeline.formats.timoni.bundles.sops import without_cipher_text

SCHEMA = """
let Name = =~"^[a-z0-9]([a-z0-9_.-]{0,61}[a-z0-9])?$"
#TagwardenBundle: {
    apiVersion: "v1alpha1"
    name: Name
    instances: [Name]: {
        module: {
            url: =~"^(oci|file)://"
            version: *"latest" | string
            digest?: string
        }
        namespace: Name
        values: {...}
    }
}
bundle?: #TagwardenBundle
"""


class NotABundle(InvalidInput):
    """The files are something else, such as a runtime or values for several bundles."""

    def __init__(self, files: Files) -> None:
        message = "no bundle is defined here: expected a field `bundle` with a name and instances"
        super().__init__(Problem("not-a-bundle", message, file=files.entries[0].name))


@dataclass(frozen=True, slots=True)
class Instance:
    name: str
    namespace: str
    url: str
    version: str
    # Empty when none is pinned.
    digest: str
    values: dict[str, Any]
    # Some of its values were cipher text, and are placeholders now.
    encrypted: bool = False

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file://")


@dataclass(frozen=True, slots=True)
class Bundle:
    name: str
    # In apply order.
    instances: dict[str, Instance]


def evaluate(files: Files) -> Bundle:
    """One run of cue. Raises InvalidInput unless all of the result is concrete and fits the schema."""
    bundle = json.loads(files.run_cue(["export"], SCHEMA)).get("bundle")
    if bundle is None:
        raise NotABundle(files)
    return Bundle(bundle["name"], {name: _instance(name, each) for name, each in bundle["instances"].items()})


def _instance(name: str, written: dict[str, Any]) -> Instance:
    module, values = written["module"], without_cipher_text(written["values"])
    return Instance(
        name=name,
        namespace=written["namespace"],
        url=module["url"],
        version=module["version"],
        digest=module.get("digest", ""),
        values=values,
        encrypted=values != written["values"],
    )
