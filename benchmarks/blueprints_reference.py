"""Runs Cloudify's own parser. It is started by `benchmarks.blueprints` in an environment of its own.

python blueprints_reference.py CATALOG < paths > one JSON line for each path
"""

import json
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs
from urllib.request import url2pathname

from dsl_parser import parser
from dsl_parser.import_resolver.abstract_import_resolver import AbstractImportResolver
from packaging.specifiers import SpecifierSet
from packaging.version import Version


class CatalogResolver(AbstractImportResolver):
    """Answers from the catalog and from local files, never from the network."""

    def __init__(self, catalog):
        self.catalog = catalog
        self.index = json.loads((catalog / "catalog.json").read_text())

    def resolve(self, import_url):
        return self.fetch_import(import_url)

    def retrieve_plugin(self, import_url, **_):
        return None

    def fetch_import(self, import_url, dsl_version=None, **_):
        if import_url.startswith("file:"):
            return Path(url2pathname(import_url.removeprefix("file:"))).read_text()
        if import_url.startswith("plugin:"):
            path = self._plugin(import_url)
        else:
            path = self.catalog / self.index["imports"][import_url.removeprefix("resource:")]
        if import_url.startswith("blueprint:"):
            return parser.parse_from_import_blueprint(path.read_text(), None, str(path), self)
        dialect = path.with_stem(f"{path.stem}_{dsl_version}")
        return (dialect if dialect.exists() and "://" not in import_url else path).read_text()

    def _plugin(self, import_url):
        package, _, query = import_url.removeprefix("plugin:").partition("?")
        parts = ",".join(parse_qs(query).get("version", [])).replace(" ", "").split(",")
        wanted = SpecifierSet(",".join(f"==={part}" if part[:1].isdigit() else part for part in parts))
        versions = self.index["plugins"][package]
        return self.catalog / versions[max(wanted.filter(versions), key=Version)]


def parse(path, resolver):
    started = time.process_time()
    try:
        plan = parser.parse_from_path(path, resolver=resolver)
    except Exception as error:
        return {"valid": False, "error": repr(error)[:300], "code": getattr(error, "err_code", None)}
    seconds = time.process_time() - started
    return {"valid": True, "seconds": seconds, "nodes": {node["id"]: outline(node) for node in plan["nodes"]}}


def outline(node):
    return {
        "type": node["type"],
        "type_hierarchy": node["type_hierarchy"],
        "properties": node["properties"],
        "relationships": [{"type": r["type"], "target": r["target_id"]} for r in node["relationships"]],
        "operations": {
            name: {key: operation[key] for key in ("plugin", "operation", "executor")}
            for name, operation in node["operations"].items()
            if operation["plugin"] and "." in name  # Each is also listed by its bare name.
        },
    }


if __name__ == "__main__":
    resolver = CatalogResolver(Path(sys.argv[1]))
    for line in sys.stdin:
        print(json.dumps(parse(line.rstrip("\n"), resolver), default=str), flush=True)
