"""Small domain values."""

from datetime import UTC, datetime

from tagwarden.pipeline.domain.permissions import Permission
from tagwarden.pipeline.domain.targets import Release
from tagwarden.pipeline.domain.updates import Update

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
CRITICAL = Permission("rbac", "get secrets cluster-wide", "critical")
EGRESS = Permission("egress", "api.example.com:443", "high")


def release(tag, digest=None, version=""):
    return Release("registry.example.com/app", tag, digest or f"sha256:{tag}", version)


def update(new=None, current=None, **fields):
    current, new = current or release("1.0.0"), new or release("1.0.1")
    return Update("fleet/shop.cue#app", "fleet", "timoni", current, new, NOW, NOW, **fields)
