"""YAML and JSON as plain values that remember where they were written.

Size, nesting and alias expansion are checked before anything is built from a file.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import yaml

from tagwarden.pipeline.domain.errors import InvalidInput
from tagwarden.pipeline.domain.problems import Problem

MAX_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

Steps = Sequence[str | int]

_KEPT_AS_TEXT = {"tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value"}


class _Loader(yaml.CSafeLoader):
    """Dates and `=` stay text, as they do for Kubernetes."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag not in _KEPT_AS_TEXT]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


@dataclass(frozen=True, slots=True)
class Document:
    file: str
    value: Any
    node: yaml.Node

    def locate(self, steps: Steps) -> yaml.Mark:
        """Where the key or item at `steps` starts, or the nearest enclosing one that exists."""
        node, mark = self.node, self.node.start_mark
        for step in steps:
            if isinstance(node, yaml.MappingNode):
                pairs = [pair for pair in node.value if pair[0].value == str(step)]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                pairs = [(item, item) for item in node.value[step : step + 1]]
            else:
                pairs = []
            if not pairs:
                break
            mark, node = pairs[-1][0].start_mark, pairs[-1][1]
        return mark

    def problem(self, steps: Steps, reason: str, message: str) -> Problem:
        mark = self.locate(steps)
        return Problem(reason, message, dotted(steps), self.file, mark.line + 1, mark.column + 1)


def dotted(steps: Steps) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def read_bytes(path: Path, name: str | None = None) -> bytes:
    """Read just enough to tell that a file is past the size limit."""
    try:
        with path.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInput(Problem("unreadable", str(error.strerror), file=name or str(path))) from error


def read_documents(path: Path, name: str | None = None) -> list[Document]:
    return parse_documents(read_bytes(path, name), name or str(path))


def parse_documents(data: bytes, file: str) -> list[Document]:
    """Every document that is not empty. Raises InvalidInput with the place and the cause."""
    if len(data) > MAX_BYTES:
        raise InvalidInput(Problem("too-large", f"larger than {MAX_BYTES >> 20} MiB", file=file))
    loader = _Loader(data)
    documents = []
    try:
        _check_limits(data)
        while loader.check_node():
            node = loader.get_node()
            assert node is not None
            if (value := loader.construct_document(node)) is not None:
                documents.append(Document(file, value, node))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (None, None)
        message = ", ".join(filter(None, (error.context, error.problem)))
        raise InvalidInput(Problem("syntax", message, "", file, line, column)) from error
    except yaml.reader.ReaderError as error:
        message = f"not UTF-8 text at byte {error.position}: {error.reason}"
        raise InvalidInput(Problem("encoding", message, file=file)) from error
    return documents


def _check_limits(data: bytes) -> None:
    """The event parser keeps no stack of its own, so it is safe on any input."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(data, Loader=_Loader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _refusal(event, f"the alias *{event.anchor} contains itself")
            size = sizes.get(event.anchor or "", 1)
            values, aliased = values + size, aliased + size
            if aliased > MAX_ALIASED_VALUES:
                raise _refusal(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
            if len(opened) > MAX_DEPTH:
                raise _refusal(event, f"nested more than {MAX_DEPTH} levels deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            if anchor:
                sizes[anchor] = values - start
        else:
            values += 1


def _refusal(event: yaml.Event, message: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=event.start_mark)
