"""Permissions and problems as text, the same in every command."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tagwarden.commands.output import say
from tagwarden.pipeline.domain.permissions import Permission, PermissionDiff, Risk
from tagwarden.pipeline.domain.problems import Problem
from tagwarden.pipeline.domain.summary import Line, summarise

_COLORS: dict[Risk, str | None] = {"critical": "red", "high": "yellow", "low": None}


def print_permission_diff(diff: PermissionDiff) -> None:
    if diff.gained:
        print_permissions("Gained", diff.gained)
    else:
        say("No permissions gained.", color="green")
    if diff.lost:
        say()
        print_permissions("Lost", diff.lost, colored=False)


def print_permissions(title: str, permissions: Sequence[Permission], *, colored: bool = True) -> None:
    """Under their holders, the riskiest first."""
    if not permissions:
        return
    counts = Counter(permission.risk for permission in permissions)
    say(f"{title}: {', '.join(f'{counts[risk]} {risk}' for risk in _COLORS if risk in counts)}", bold=True)
    by_holder: dict[str, list[Line]] = defaultdict(list)
    for line in summarise(permissions):
        by_holder[line.holder].append(line)
    width = max(len(permission.kind) for permission in permissions)
    for holder in sorted(by_holder, key=bool):
        if holder:
            say(f"  {holder}")
        for line in by_holder[holder]:
            text = line.sentence.removeprefix(f"{holder} ").removesuffix(".").replace("\n", "\\n")
            evident = holder.endswith(line.where) or line.where.startswith(f"{holder}:")
            source = "" if evident else f"  [{line.where}]"
            color = _COLORS[line.risk] if colored else None
            say(f"    {line.risk:<8}  {line.kind:<{width}}  {text}{source}", color=color)


def print_problems(problems: Iterable[Problem], title: str = "") -> None:
    listed = list(problems)
    if listed and title:
        say(title, bold=True)
    for problem in listed:
        say(f"  {problem}" if title else problem, color="red")
