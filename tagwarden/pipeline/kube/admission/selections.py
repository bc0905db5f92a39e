"""A rule may select only declared fields. Unchecked, `has(self.typo)` would be quietly false."""

from collections.abc import Mapping

from tagwarden.pipeline.cel.macros import MACROS
from tagwarden.pipeline.cel.syntax import Node
from tagwarden.pipeline.kube.admission.schema import Schema
from tagwarden.pipeline.kube.admission.typed import cel_names

Scope = Mapping[str, Schema | None]


def check_selections(node: Node, scope: Scope) -> Schema | None:
    """Raises CelSyntaxError. Returns the schema of the node's value, where that is plain to see."""
    if node.kind == "variable":
        return scope.get(node.value)
    if node.kind == "method" and (node.value, len(node.children) - 1) in MACROS:
        return _check_macro(node, scope)
    schemas = [check_selections(child, scope) for child in node.children]
    if not schemas or (target := schemas[0]) is None:
        return None
    if node.kind in ("member_dot", "maybe_dot"):
        return _field(node, target)
    return target.items or target.values if node.kind in ("member_index", "maybe_index") else None


def _field(node: Node, target: Schema) -> Schema | None:
    if target.type != "object" or target.is_map:
        return target.values
    if target.is_resource and node.value in ("apiVersion", "kind", "metadata"):
        return None
    for name, child in target.properties.items():
        if node.value in cel_names(name):
            return child
    raise node.error(f"undefined field {node.value!r}")


def _check_macro(node: Node, scope: Scope) -> Schema | None:
    target, *arguments = node.children
    count, _ = MACROS[node.value, len(arguments)]
    source = check_selections(target, scope)
    inner = {**scope, **{variable.value: None for variable in arguments[:count]}}
    if source and not node.value.startswith("opt"):
        inner[arguments[count - 1].value] = source.items or (source.values if count == 2 else None)
    for argument in arguments[count:]:
        check_selections(argument, inner)
    return source if node.value == "filter" and source and source.items else None
