"""Keeps runtime values that are secret out of everything that is shown or stored."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from tagwarden.pipeline.domain.errors import InvalidInput, TagwardenError
from tagwarden.pipeline.domain.permissions import Permission
from tagwarden.pipeline.domain.problems import Problem

# Masking every `1` or `true` in a diff would ruin it, and would give the value away.
SHORTEST_MASKED = 4
# Below this length a value may be part of an innocent word, so it is masked only where it stands alone.
_SHORTEST_INSIDE_A_WORD = 8


class Mask:
    """Replaces each secret with `<its name>`, also where it is escaped, URL-encoded or in base64."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        kept = {k: v for k, v in secrets.items() if len(v) >= SHORTEST_MASKED and v not in ("true", "false")}
        self.secrets = tuple(kept.values())
        self._names = {form: f"<{name}>" for name, value in kept.items() for form in _forms(value)}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_pattern, longest_first)))

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._names[found[0]], text) if self._names else text

    def value(self, value: Any) -> Any:
        """Anything that JSON can hold."""
        if not self._names:
            return value
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else self._names.get(json.dumps(value), value)

    def problem(self, problem: Problem) -> Problem:
        return replace(problem, message=self.text(problem.message), path=self.text(problem.path))

    def permission(self, held: Permission) -> Permission:
        value, where, holder, sentence = map(self.text, (held.value, held.where, held.holder, held.sentence))
        return replace(held, value=value, where=where, holder=holder, sentence=sentence)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            error.problems = error.args = tuple(map(self.problem, error.problems))
            raise error from None
        except TagwardenError as error:
            error.args = (self.text(str(error)),)
            raise error from None


def _forms(value: str) -> set[str]:
    escaped = (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1])
    lines = (line.strip() for line in value.splitlines())
    parts = {
        part for part in (*lines, *_inside_base64(value.encode())) if len(part) >= _SHORTEST_INSIDE_A_WORD
    }
    return {value, *escaped, quote(value, safe=""), base64.b64encode(value.encode()).decode(), *parts}


def _inside_base64(data: bytes) -> Iterator[str]:
    """How the data shows in the base64 of a longer text, for each of the three ways that it can line up."""
    for skipped in range(3):
        rest = data[skipped:]
        yield base64.b64encode(rest[: len(rest) // 3 * 3]).decode()


def _pattern(form: str) -> str:
    if len(form) >= _SHORTEST_INSIDE_A_WORD:
        return re.escape(form)
    return rf"(?<![A-Za-z0-9]){re.escape(form)}(?![A-Za-z0-9])"
