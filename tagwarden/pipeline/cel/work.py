"""The bound on an evaluation's work.

A step is about one operation, one list item or ten characters, as in Kubernetes' cost model.
Work is paid for before it is done, so the same bound holds memory.
"""

from collections.abc import Callable
from typing import Any

from tagwarden.pipeline.cel.errors import TooMuchWork
from tagwarden.pipeline.cel.values import Optional

# Twice the API server's limit: a loop pays for its whole body here, even for branches that it skips.
MAX_STEPS = 2_000_000

# One evaluation's state: the steps left, then a slot for each variable. Closures hold none themselves.
Frame = list[Any]
Code = Callable[[Frame], Any]


def spend(frame: Frame, steps: int) -> None:
    frame[0] -= steps
    if frame[0] < 0:
        raise TooMuchWork


def weight(*values: Any) -> int:
    """The steps needed to visit all of the values. Counting stops once it is past any budget."""
    steps, waiting = 0, list(values)
    while waiting and steps <= MAX_STEPS:
        value = waiting.pop()
        if isinstance(value, str | bytes):
            steps += len(value) // 10
        elif isinstance(value, list):
            steps += len(value)
            waiting += value
        elif isinstance(value, dict):
            steps += len(value)
            waiting += value
            waiting += value.values()
        elif isinstance(value, Optional):
            waiting.append(value.value)
    return steps


def free(*values: Any) -> int:
    return 0
