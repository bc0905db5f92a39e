"""Distribution announces a push before it has stored the tag."""

from tests.support.waiting import wait_until
from tests.support.world import READS_SECRETS, TARGET


def test_a_tag_that_is_listed_before_it_resolves_does_not_hide_the_release_below(world, registry):
    world.start_at_first_version().push("1.1.0", READS_SECRETS)
    world.reaches("1.1.0", "pending")
    path = world.repository().removeprefix(f"{registry.host}/")
    (registry.store / "docker/registry/v2/repositories" / path / "_manifests/tags/1.2.0").mkdir()
    assert "1.2.0" in world.pipeline.registries.tags(world.repository())

    world.poll()
    assert [(update["to"]["version"], update["state"]) for update in world.updates()] == [
        ("1.1.0", "pending")
    ]


def test_a_tag_that_comes_after_its_webhook_does_not_wait_for_the_poll(world):
    world.start_at_first_version()
    wait_until(lambda: world.targets()[TARGET].status and world.is_idle())
    registries = world.pipeline.registries
    list_tags = registries.tags

    def store_the_tag_just_too_late(repository):
        listed = list_tags(repository)
        world.push("1.0.1", hook=False)
        return listed

    registries.tags = store_the_tag_just_too_late
    assert world.hook("app", "1.0.1").status_code == 200
    world.reaches("1.0.1", "applied")
