"""The promises in docs/architecture.md, in their order."""

import json
import logging
from datetime import UTC, datetime

import pytest

from tagwarden.pipeline.adapters.store.updates import load_update
from tagwarden.pipeline.domain.commit_messages import commit_message
from tagwarden.pipeline.domain.events import CloudEvent
from tagwarden.pipeline.services.apply import claim, record_applied
from tests.support.modules import CONFIG_MAP, NAME, NAMESPACE, cue
from tests.support.waiting import wait_until
from tests.support.world import BROKEN, HOOK_SECRET, READS_SECRETS, TARGET, bundle, instance, may, token_of

SHOP = "bundles/shop.cue"
# A module whose account may do what its values say.
CONFIGURABLE = may(cue('*config.verb | "get"'), "pods")


def test_1_a_webhook_is_only_a_hint(world, serve):
    world.start_at_first_version()
    elsewhere = serve(lambda request: None)
    digest = world.push("1.0.1", hook=False)

    assert world.hook("app", "1.0.1", secret="wrong").status_code == 401
    assert world.hook("app", "1.0.1", host=elsewhere.host).status_code == 200
    assert world.hook("app", "9.9.9").status_code == 200

    assert world.reaches("1.0.1", "applied")["to"]["digest"] == digest
    assert len(world.updates()) == 1
    assert elsewhere.requests == []


def test_1_polling_finds_what_webhooks_lose_and_journals_nothing_else(world):
    world.registry["poll"] = "200ms"
    world.start_at_first_version().push("1.0.1", hook=False)
    commit = world.reaches("1.0.1", "applied")["commit"]
    world.event("source.indexed", commit=commit)
    entries = len(world.events())
    world.poll()
    world.sync()
    assert len(world.events()) == entries


def test_2_the_edited_source_is_what_is_reviewed(world):
    world.push("1.0.0", CONFIGURABLE, config="verb: string")
    world.pin(values='{verb: [if module.version == "1.0.0" {"get"}, "delete"][0]}')
    world.start().push("1.0.1", CONFIGURABLE, config="verb: string")
    assert [p["value"] for p in world.reaches("1.0.1", "pending")["gained"]] == ["delete pods cluster-wide"]


def test_2_rbac_is_resolved_across_targets(world):
    _, role, binding = may("get", "pods")
    binding["roleRef"]["name"] = "app"
    world.push("1.0.0", [role])
    world.push("1.0.0", [binding], name="other")
    world.git.commit({"bundles/other.cue": bundle(other=instance(world.repository("other")))})
    world.pin()
    world.start().push("1.0.1", [may("get", "secrets")[1]])

    update = world.reaches("1.0.1", "pending")
    assert [(p["holder"], p["value"]) for p in update["gained"]] == [
        ("ServiceAccount shop/other", "get secrets cluster-wide")
    ]
    world.approve(update)
    world.reaches("1.0.1", "applied")
    world.sync()
    held = world.get("/permissions", value="get secrets *", target="fleet/bundles/other.cue#other")["items"]
    assert [p["approvedBy"] for p in held] == [["security-1"]]
    assert not world.events("drift.detected")


def test_2_an_unrelated_commit_voids_no_approval_but_a_changed_input_does(world):
    world.push("1.0.0", config="verb: string")
    world.pin(values={"verb": "get"})
    world.start(without=["applier"]).push("1.1.0", CONFIGURABLE, config="verb: string")
    world.approve(first := world.reaches("1.1.0", "pending"))

    world.pin(values={"verb": "delete"})
    world.apply()
    again = world.reaches("1.1.0", "pending")
    assert (again["id"], again["approvedBy"]) == (first["id"], [])
    assert [p["value"] for p in again["gained"]] == ["delete pods cluster-wide"]

    world.approve(again)
    foreign = world.git.commit(
        {SHOP: "// A comment moves every byte.\n" + world.git.read(SHOP), "README": "hi"}
    )
    world.apply()
    assert world.reaches("1.1.0", "applied")["commit"] == world.git.head
    assert world.git.git("rev-parse", "main^") == foreign


@pytest.mark.parametrize("order", [("apply", "poll"), ("poll", "apply")], ids="-".join)
def test_2_a_changed_input_is_asked_about_once_whichever_worker_notices_first(world, order):
    world.push("1.0.0", config="verb: string")
    world.pin(values={"verb": "get"})
    world.start(without=["planner", "applier"]).push("1.1.0", CONFIGURABLE, config="verb: string")
    world.poll()
    world.approve(world.reaches("1.1.0", "pending"))

    world.pin(values={"verb": "delete"})
    world.sync()
    for step in order:
        getattr(world, step)()
        world.reaches("1.1.0", "pending")

    assert len(world.events("approval.requested")) == 2


def test_2_the_write_is_redone_when_someone_else_pushes_first(world):
    world.start_at_first_version(without=["applier"]).push("1.0.1")
    world.reaches("1.0.1", "approved")
    clone, foreign = world.pipeline.sources["fleet"].clone, []
    push = clone.push

    def lose_the_race_once(*arguments, **options):
        if not foreign:
            foreign.append(world.git.commit({"README": "first"}))
        push(*arguments, **options)

    clone.push = lose_the_race_once
    world.apply()
    assert world.reaches("1.0.1", "applied")["commit"] == world.git.head
    assert [world.git.git("rev-parse", "main^")] == foreign


def test_2_a_person_who_pins_the_same_version_first_is_recorded_as_its_writer(world):
    world.start_at_first_version(without=["applier"]).push("1.1.0", READS_SECRETS)
    world.approve(world.reaches("1.1.0", "pending"))
    clone, theirs = world.pipeline.sources["fleet"].clone, []
    push = clone.push

    def lose_the_race(*arguments, **options):
        theirs.append(world.git.commit({SHOP: world.git.read(SHOP).replace("1.0.0", "1.1.0")}))
        theirs.append(world.git.commit({SHOP: world.git.read(SHOP) + "// later\n"}, author="developer-2"))
        push(*arguments, **options)

    clone.push = lose_the_race
    world.apply()
    update = world.reaches("1.1.0", "applied")
    assert [update["commit"], world.git.head] == theirs
    assert update["reason"] == "written by developer-1 <developer-1@example.com>"
    assert world.get("/permissions", kind="rbac")["items"][0]["approvedBy"] == ["security-1"]


def test_2_a_tag_that_moves_after_its_approval_is_not_written(world):
    head = world.start_at_first_version(without=["applier"]).git.head
    world.push("1.0.1")
    approved = world.reaches("1.0.1", "approved")
    world.push("1.0.1", READS_SECRETS, hook=False)
    world.apply()
    assert (world.git.head, world.get(f"/updates/{approved['id']}")["state"]) == (head, "superseded")
    world.reaches("1.0.1", "pending")


def test_2_after_a_crash_the_commit_is_found_and_not_made_again(world):
    world.start_at_first_version(without=["applier"]).push("1.0.1")
    update = world.read(load_update, world.reaches("1.0.1", "approved")["id"])
    assert world.call(claim(world.pipeline, [update]))
    world.stop()
    pushed = world.git.commit({SHOP: world.git.read(SHOP).replace("1.0.0", "1.0.1")}, commit_message(update))

    assert world.start().reaches("1.0.1", "applied")["commit"] == pushed == world.git.head


def test_2_a_write_that_ends_while_the_indexer_works_is_still_credited(world):
    world.start_at_first_version(without=["applier"]).push("1.1.0", READS_SECRETS)
    world.approve(world.reaches("1.1.0", "pending"))
    source = world.pipeline.sources["fleet"]
    update = world.read(load_update, world.updates()[0]["id"])
    assert world.call(claim(world.pipeline, [update]))
    commit = world.git.commit({SHOP: world.git.read(SHOP).replace("1.0.0", "1.1.0")}, commit_message(update))
    fetch = source.clone.fetch

    async def record():
        async with world.pipeline.store.writing() as tx:
            await record_applied(tx, update.id, commit)

    source.clone.fetch = lambda: world.call(record()) or fetch()
    world.sync()
    assert world.get("/permissions", kind="rbac")["items"][0]["approvedBy"] == ["security-1"]


def test_2_forged_messages_write_nothing(world):
    head = world.start_at_first_version().git.head
    world.push("1.1.0", READS_SECRETS)
    update = world.reaches("1.1.0", "pending")
    data = update | {"state": "approved", "approvedBy": ["security-1"]}
    for type in ("update.planned", "update.reviewed", "approval.voted", "update.approved"):
        forged = CloudEvent(
            id=f"forged-{type}", type=type, subject=update["id"], time=datetime.now(UTC), data=data
        )
        world.call(world.pipeline.bus.publish(forged))

    wait_until(world.is_idle)
    assert (world.git.head, world.updates()[0]["state"]) == (head, "pending")


def test_3_no_rule_overrides_a_problem_and_a_rule_that_errors_asks(world):
    rules = [
        {"name": "faulty", "when": "gained[5].risk == 'low'", "then": "approve"},
        {"name": "all", "then": "approve"},
    ]
    world.start_at_first_version(rules=rules).push("1.0.1", **BROKEN)
    world.reaches("1.0.1", "blocked")
    world.push("1.0.2")
    assert "could not be evaluated" in world.reaches("1.0.2", "pending")["reason"]
    world.reaches("1.0.1", "superseded")


def test_3_if_only_the_current_version_fails_everything_is_gained(world):
    world.push("1.0.0", READS_SECRETS, **BROKEN)
    world.pin()
    world.start().push("1.0.1", READS_SECRETS)
    assert "get secrets cluster-wide" in [p["value"] for p in world.reaches("1.0.1", "pending")["gained"]]


def test_3_a_current_version_that_was_withdrawn_can_still_be_left(world):
    world.push("1.0.1", READS_SECRETS)
    world.pin("1.0.0")
    assert "get secrets cluster-wide" in [
        p["value"] for p in world.start().reaches("1.0.1", "pending")["gained"]
    ]


def test_3_a_version_pushed_again_under_a_pinned_digest_asks(world):
    world.start_at_first_version(with_digest=True)
    digest = world.push("1.0.0", [CONFIG_MAP | {"data": {"quietly": "changed"}}])
    world.approve(update := world.reaches("1.0.0", "pending"))
    assert "pushed again" in update["reason"]
    world.reaches("1.0.0", "applied")
    assert digest in world.git.read(SHOP)


def test_4_the_baseline_is_never_resolved_again(world):
    world.start_at_first_version().push("1.0.0", READS_SECRETS)
    drift = world.event("drift.detected", kind="tag-moved", target=TARGET)
    assert [p["value"] for p in drift.data["gained"]] == ["get secrets cluster-wide"]
    assert world.get(f"/updates/{drift.data['update']}")["state"] == "ungated"
    assert world.get("/permissions", kind="rbac")["items"][0]["approvedBy"] == []

    world.start().push("1.0.1", READS_SECRETS)
    update = world.reaches("1.0.1", "pending")
    assert [p["value"] for p in update["gained"]] == ["get secrets cluster-wide"]
    world.approve(update)
    wait_until(lambda: world.get("/permissions", kind="rbac")["items"][0]["approvedBy"] == ["security-1"])
    assert len(world.events("drift.detected")) == 1


def test_5_a_floating_tag_is_judged_by_the_artifacts_own_version(world):
    world.pin("latest", policy="digest", digest=world.push("1.1.0", latest=True))
    world.start().push("1.0.9", latest=True)
    world.poll()
    assert world.updates() == []

    digest = world.push("1.2.0", latest=True)
    assert world.reaches("latest", "applied")["step"] == "minor"
    assert digest in world.git.read(SHOP)


def test_5_no_release_is_offered_below_what_a_floating_tag_already_runs(world):
    world.push("1.0.0", latest=True)
    world.pin("latest")
    world.start().push("2.0.0", latest=True)
    # Second, or the poll at start-up could find it while the floating tag is still below it.
    world.push("1.5.0", hook=False)
    world.reject(world.reaches("2.0.0", "pending"))
    world.poll()
    assert "1.5.0" not in [update["to"]["version"] for update in world.updates()]


def test_5_a_newer_release_supersedes_without_the_votes_and_a_rejected_one_stays_out(world):
    world.start_at_first_version(rules=[{"name": "two", "when": "size(gained) > 0", "quorum": 2}])
    world.push("1.1.0", READS_SECRETS)
    world.approve(world.reaches("1.1.0", "pending"))
    world.push("1.2.0", READS_SECRETS)
    newer = world.reaches("1.2.0", "pending")
    assert newer["approvedBy"] == []
    world.reaches("1.1.0", "superseded")

    world.reject(newer, reason="no")
    assert world.reaches("1.1.0", "pending")["approvedBy"] == []
    world.poll()
    assert [u["to"]["version"] for u in world.updates(state="pending")] == ["1.1.0"]

    assert world.api("POST", "/controls/hold/lift", json={"subject": "app"}).status_code == 200
    world.reaches("1.2.0", "pending")


def test_5_a_reverted_update_is_not_made_again(world):
    world.start_at_first_version().push("1.0.1")
    world.reaches("1.0.1", "applied")
    world.git.git("revert", "--no-edit", "HEAD")
    world.sync()
    world.poll()
    assert len(world.updates()) == 1
    assert "1.0.1 is skipped: reverted" in world.targets()[TARGET].status


def test_6_an_edit_changes_only_the_bytes_of_the_pin(world):
    old = world.push("1.0.0")
    text = "\ufeff// Версия 1.0.0   \n" + bundle(
        app=instance(world.repository(), digest=old, values={"v": "1.0.0"})
    )
    before = text.replace("\t", "   ").replace("\n", "\r\n").rstrip().encode()
    world.git.commit({SHOP: before})
    new = world.start().push("1.0.10")
    world.reaches("1.0.10", "applied")
    after = before.replace(b'version: "1.0.0"', b'version: "1.0.10"').replace(old.encode(), new.encode())
    assert (world.git.path / SHOP).read_bytes() == after


def test_7_secrets_reach_no_event_page_log_or_database(world, serve, caplog):
    caplog.set_level(logging.DEBUG, "tagwarden")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME, "namespace": NAMESPACE}}
    leaky = [
        secret | {"stringData": {"password": "shipped-in-the-module"}},
        CONFIG_MAP | {"data": {"token": cue("config.token")}},
    ]
    chat = serve(lambda request: None)
    world.source["values"] = {"TOKEN": "given-in-the-settings"}
    world.push("1.0.0", config="token: string")
    world.pin(values="{\ntoken: string @timoni(runtime:string:TOKEN)\n}")
    world.start(notify=[{"name": "ops", "type": "webhook", "url": f"{chat.url}/secret-in-the-url"}])
    world.push("1.0.1", leaky, config="token: string")
    shown = [world.reaches("1.0.1", "pending", "applied")]
    world.push("1.0.2", leaky, config="token: int")
    shown.append(world.reaches("1.0.2", "blocked"))
    wait_until(lambda: any(b"update.blocked" in request.body for request in chat.requests))
    world.stop()

    assert "password" in shown[0]["diff"]
    stored = b"".join(path.read_bytes() for path in (world.folder / ".tagwarden").glob("tagwarden.db*"))
    everything = (
        json.dumps(shown).encode() + caplog.text.encode() + stored + b"".join(r.body for r in chat.requests)
    )
    for text in (
        "shipped-in-the-module",
        "given-in-the-settings",
        "secret-in-the-url",
        HOOK_SECRET,
        token_of("admin-1"),
    ):
        assert text.encode() not in everything


def test_8_a_module_cannot_fetch_code_or_take_the_machines_memory(world):
    world.start_at_first_version()
    needs_network = (
        'module: "example.com/tiny"\nlanguage: version: "v0.12.0"\ndeps: "example.com/dep@v0": v: "v0.1.0"\n'
    )
    uses_it = 'package main\nimport "example.com/dep"\n_x: dep.x\n'
    world.push("1.0.1", files={"cue.mod/module.cue": needs_network, "dep.cue": uses_it})
    assert "example.com/dep" in world.reaches("1.0.1", "blocked")["reason"]

    hungry = 'package main\nimport "strings"\nbig: strings.Repeat(strings.Repeat("x", 900000), 9000)\n'
    world.push("1.0.2", [CONFIG_MAP | {"data": {"a": cue("big")}}], files={"big.cue": hungry})
    assert "memory" in world.reaches("1.0.2", "blocked")["reason"]
    world.push("1.0.3")
    world.reaches("1.0.3", "applied")
