import asyncio
import json
from datetime import UTC, datetime

from tagwarden.pipeline.adapters.store.clusters import load_objects
from tagwarden.pipeline.adapters.store.leases import Busy
from tagwarden.pipeline.adapters.store.tables.clusters import cluster_watches
from tagwarden.pipeline.services.clusters.watching import Watch
from tests.support.plugins import asking, install_crds, timoni_record
from tests.support.waiting import wait_until


def forget_history(world):
    """As after a long absence: the server no longer has the versions at which the watches stopped."""

    async def forget():
        async with world.pipeline.store.writing() as tx:
            await tx.execute(
                cluster_watches.update().where(cluster_watches.c.scope.like("plugin%")).values(version="1")
            )

    world.call(forget())


def test_what_happened_during_an_absence_is_found_and_the_absence_is_on_record(prod):
    world = prod.world
    for name in ("feed", "doomed", "still"):
        prod.install(asking("a.example"), name=name, policy=None)
    prod.start()
    wait_until(lambda: any(span["until"] > span["since"] for span in prod.spans()))
    before = prod.changes()

    prod.start(without=["watcher"])
    forget_history(world)
    away = datetime.now(UTC)
    prod.kube.delete(prod.get("Plugin", "doomed"))
    prod.put_grant(asking("a.example", "b.example"), manager="kubectl-edit")
    prod.start()

    drift = world.event("drift.detected", kind="grant-widened").data
    assert (drift["target"], drift["by"]) == (prod.target, "kubectl-edit")
    assert [permission["value"] for permission in drift["gained"]] == ["b.example:443"]
    assert prod.history("granted")["b.example:443"].approval == "unapproved"
    doomed = prod.target.replace("feed", "doomed")
    wait_until(lambda: doomed not in world.targets())
    assert (prod.history("effective", doomed), len(prod.history("granted", doomed))) == ({}, 2)
    assert sorted(prod.changes()[len(before) :]) == [
        ("deleted", "Plugin", "doomed"),
        ("modified", "PluginGrant", "feed"),
    ]
    first, second = wait_until(lambda: len(spans := prod.spans()) == 2 and spans)
    assert first["until"] < away < second["since"]


def test_a_brief_widening_in_our_own_name_and_a_status_beyond_the_grant_are_drift(prod):
    world = prod.world
    prod.install(asking(), policy=None)
    prod.start()
    prod.put_grant(asking("brief.example"), manager="tagwarden")
    prod.put_grant(asking(), manager="tagwarden")
    assert world.event("drift.detected", kind="grant-widened").data["by"] == "tagwarden"

    prod.report(asking("beyond.example"))
    drift = world.event("drift.detected", kind="status-exceeds-grant").data
    assert (drift["by"], drift["gained"][0]["value"]) == ("openfief-operator", "beyond.example:443")
    assert prod.history("effective")["beyond.example:443"].approval == "unapproved"
    prod.report(asking("beyond.example"), reason="Progressing")
    prod.catch_up()
    assert len(world.events("drift.detected")) == 2


def test_only_what_the_settings_name_is_watched_and_no_value_is_kept(prod):
    world, kube = prod.world, prod.kube
    elsewhere = kube.namespace()
    for namespace in (prod.namespace, elsewhere):
        kube.apply(timoni_record(namespace, "app", "sha256:" + "1" * 64, values="password: hunter2"))
    prod.start()
    assert prod.changes() == []

    prod.start(timoni=True)
    world.event("cluster.changed", kind="Instance", name="app")
    kept = world.read(load_objects, "prod", "Instance")
    assert list(kept) == [f"{prod.namespace}/app"]
    assert "hunter2" not in json.dumps([kept, [event.data for event in world.events()]])

    install_crds(kube, manifest_fields=["capabilities"])
    world.event("cluster.changed", change="modified", name="plugins.openfief.io")
    prod.start()
    wait_until(lambda: not world.read(load_objects, "prod", "Instance"))


def test_a_cluster_that_refuses_is_reported_and_never_counts_as_watched(prod):
    prod.start(kubeconfig=str(prod.kube.kubeconfig_for(prod.kube.user_token)))
    assert "forbidden" in prod.world.event("work.failed", part="watcher").data["message"]
    assert prod.spans() == []


def test_two_watchers_at_once_record_a_change_once_and_one_gives_way(prod):
    prod.start(without=["watcher", "indexer"])
    pipeline = prod.world.pipeline

    async def race():
        watches = []
        for count in (1, 2):
            watches.append(asyncio.create_task(Watch(pipeline, pipeline.settings.clusters[0]).run()))
            await asyncio.to_thread(
                wait_until, lambda count=count: len(prod.spans()) == count or watches[0].done()
            )
        await asyncio.to_thread(prod.put_grant, asking())
        done, others = await asyncio.wait(watches, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.to_thread(prod.world.event, "cluster.changed", name="feed")
        for watch in others:
            watch.cancel()
        await asyncio.wait(watches)
        return done.pop().exception()

    assert isinstance(prod.world.call(race()), Busy)
    assert prod.changes() == [("added", "PluginGrant", "feed")]


def test_each_interval_names_the_journal_entry_of_its_own_plugin(prod):
    for name in ("one", "two"):
        prod.install(asking(), name=name, policy=None)
    prod.start()
    subjects = {entry.seq: entry.subject for entry in prod.world.events()}
    held = prod.world.get("/permissions")["items"]
    assert [subjects[each["sinceSeq"]] for each in held] == [each["target"] for each in held]
    assert len(held) == 2
    assert prod.world.event("source.indexed", source="prod").data["first"]
