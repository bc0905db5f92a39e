"""A fleet that is many releases behind."""

from tagwarden.pipeline.domain.planning import MAX_OFFERS
from tests.support.cli import tagwarden
from tests.support.world import BROKEN, READS_SECRETS

NO_SECRETS = {"name": "no secrets", "when": 'gained.exists(p, p.kind == "rbac")', "then": "block"}


def test_plan_and_the_pipeline_fall_back_to_the_newest_release_that_passes(world):
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        world.push(version)
    world.push("1.3.0", READS_SECRETS)
    world.push("1.4.0", **BROKEN)
    world.pin()
    settings = world.write_settings(rules=[NO_SECRETS])

    planned = tagwarden("plan", "-c", settings, "-o", "json")
    tried = [(u["to"]["version"], u["state"], u["rule"]) for u in planned.json["updates"]]
    assert tried == [
        ("1.4.0", "blocked", "default"),
        ("1.3.0", "blocked", "no secrets"),
        ("1.2.0", "approved", "default"),
    ]
    assert planned.code == 1
    text = tagwarden("plan", "-c", settings).out
    assert "1.0.0 -> 1.2.0 instead" in text
    assert "mustBeSet" in text

    world.start().reaches("1.2.0", "applied")
    assert {update["to"]["version"] for update in world.updates()} == {"1.4.0", "1.3.0", "1.2.0"}


def test_a_rejection_makes_way_for_the_release_below(world):
    world.push("1.1.0")
    world.push("1.2.0", READS_SECRETS)
    world.start_at_first_version()

    world.reject(world.reaches("1.2.0", "pending"))

    world.reaches("1.1.0", "applied")


def test_the_search_for_a_release_that_passes_is_bounded(world):
    world.push("1.0.0")
    world.push("1.1.0")
    for minor in range(2, MAX_OFFERS + 3):
        world.push(f"1.{minor}.0", **BROKEN)
    world.pin()

    planned = tagwarden("plan", "-c", world.write_settings(), "-o", "json").json
    assert [update["state"] for update in planned["updates"]] == ["blocked"] * MAX_OFFERS

    world.start().reaches("1.3.0", "blocked")
    world.poll()
    assert len(world.events("update.reviewed")) == len(world.updates()) == MAX_OFFERS
