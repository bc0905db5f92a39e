"""Functions, and the choice among those of one name by the types of their arguments."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tagwarden.pipeline.cel.errors import CelError
from tagwarden.pipeline.cel.values import no_overload
from tagwarden.pipeline.cel.work import Code, Frame, spend, weight

Run = Callable[..., Any]
Cost = Callable[..., int]


@dataclass(frozen=True, slots=True)
class Overload:
    """A method's name starts with a dot, and its receiver is the first parameter."""

    name: str
    parameters: Sequence[type]
    run: Run
    cost: Cost = weight

    def accepts(self, kinds: Sequence[type]) -> bool:
        # Exact types, since Python takes a bool or a UInt for an int.
        return all(
            kind is wanted or (wanted in (object, list) and issubclass(kind, wanted))
            for kind, wanted in zip(kinds, self.parameters, strict=True)
        )


def dispatch(name: str, overloads: Sequence[Overload], arguments: Sequence[Code]) -> Code:
    chosen: dict[tuple[type, ...], Overload] = {}

    def call(frame: Frame) -> Any:
        values = [argument(frame) for argument in arguments]
        kinds = tuple(map(type, values))
        overload = chosen.get(kinds)
        if overload is None:
            overload = next((each for each in overloads if each.accepts(kinds)), None)
            if overload is None:
                raise no_overload(name, *values)
            chosen[kinds] = overload
        if steps := overload.cost(*values):
            spend(frame, steps)
        return overload.run(*values)

    return call


def succeeds(parse: Run) -> Callable[..., bool]:
    def test(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except CelError:
            return False
        return True

    return test


def comparisons(kind: type) -> list[Overload]:
    return [
        Overload(".isLessThan", (kind, kind), operator.lt),
        Overload(".isGreaterThan", (kind, kind), operator.gt),
        Overload(".compareTo", (kind, kind), lambda left, right: (left > right) - (left < right)),
    ]
