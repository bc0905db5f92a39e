"""A pushed module becomes a reviewed, approved, committed and audited update."""

from tagwarden.pipeline.adapters.store.history import open_intervals
from tagwarden.pipeline.domain.history import GIT
from tests.support.waiting import wait_until
from tests.support.world import BROKEN, READS_SECRETS, TARGET


def test_harmless_is_committed_risky_waits_and_broken_is_blocked(world_on_each_database):
    world = world_on_each_database.start_at_first_version()

    digest = world.push("1.0.1")
    harmless = world.reaches("1.0.1", "applied")
    assert harmless["commit"] == world.git.head
    assert harmless["approvedBy"] == ["rule:default"]
    assert f"Digest: {digest}" in world.git.git("log", "-1", "--format=%B")

    world.push("1.1.0", READS_SECRETS)
    risky = world.reaches("1.1.0", "pending")
    assert [(p["kind"], p["risk"]) for p in risky["gained"]] == [("rbac", "critical")]
    assert '"1.0.1"' in world.git.read("bundles/shop.cue")

    assert world.approve(risky, reason="needed for certificates").json()["state"] == "approved"
    world.reaches("1.1.0", "applied")
    assert '"1.1.0"' in world.git.read("bundles/shop.cue")
    assert "Approved-by: security-1" in world.git.git("log", "-1", "--format=%B")
    (held,) = wait_until(lambda: world.read(open_intervals, [TARGET]).get((TARGET, GIT)))
    assert (held.credit.approved_by, held.credit.reason) == (("security-1",), "needed for certificates")

    world.push("1.2.0", READS_SECRETS, **BROKEN)
    assert "mustBeSet" in str(world.reaches("1.2.0", "blocked")["problems"])

    assert [(e.type, e.actor) for e in world.events() if e.subject == risky["id"]] == [
        ("update.planned", "tagwarden"),
        ("update.reviewed", "tagwarden"),
        ("approval.requested", "tagwarden"),
        ("approval.voted", "security-1"),
        ("update.approved", "security-1"),
        ("update.applied", "tagwarden"),
    ]
    assert not world.events("drift.detected")
