"""Changes to source text that leave every other byte as it was."""

import json
from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """Put `text` in the place of a span of bytes. An empty span inserts."""

    start: int
    end: int
    text: str


def splice(source: bytes, edits: Iterable[Edit]) -> bytes:
    """Spans count in `source`. Insertions keep their order; an edit inside another one is dropped."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end > edit.start, -edit.end)):
        if edit.start >= position:
            pieces += [source[position : edit.start], edit.text.encode()]
            position = edit.end
    return b"".join([*pieces, source[position:]])


def quote(text: str) -> str:
    """A CUE string that says `text` and can say nothing else."""
    return json.dumps(text)
