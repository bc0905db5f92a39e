"""One vocabulary of permissions for every format, and the diff between two sets of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal[
    "capability",
    "data-tier",
    "egress",
    "secret",
    "rbac",
    "pod",
    "exposure",
    "admission",
    "image",
    "executor",
    "script",
    "install",
    "unknown",
]
Risk = Literal["low", "high", "critical"]

_RISK_ORDER: dict[Risk, int] = {"critical": 0, "high": 1, "low": 2}


@dataclass(frozen=True, slots=True)
class Permission:
    """One thing that a target may do. Its identity is the kind, the value and the holder."""

    kind: Kind
    value: str
    risk: Risk = field(compare=False)
    # The object, node or field that it comes from.
    where: str = field(default="", compare=False)
    # Who has it, where a target has several parties: an RBAC subject, a workload.
    holder: str = ""
    # The same in plain words, such as "ServiceAccount shop/api may read Secrets in every namespace."
    sentence: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class PermissionDiff:
    gained: tuple[Permission, ...]
    lost: tuple[Permission, ...]


def riskiest_first(permissions: Iterable[Permission]) -> tuple[Permission, ...]:
    ordered = sorted(permissions, key=lambda p: (_RISK_ORDER[p.risk], p.kind, p.value, p.holder, p.where))
    return tuple(dict.fromkeys(ordered))


def value_covers(kind: str, held: str, wanted: str) -> bool:
    """Whether having the value `held` already allows `wanted`."""
    return held == wanted


def diff_permissions(old: Iterable[Permission], new: Iterable[Permission]) -> PermissionDiff:
    before, after = set(old), set(new)
    return PermissionDiff(gained=riskiest_first(after - before), lost=riskiest_first(before - after))
