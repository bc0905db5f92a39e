"""Bundles that share one version literal move in one edit, so none may pass another's gate."""

import pytest

from tagwarden.pipeline.adapters.git.errors import PushRefused
from tests.support.waiting import wait_until
from tests.support.world import READS_SECRETS, bundle, instance

STAGING, PROD = "fleet/base.cue+staging.cue#app", "fleet/base.cue+prod.cue#app"


@pytest.fixture
def twins(world):
    world.push("1.0.0")
    base = bundle(app=instance(world.repository())).replace('namespace: "shop"', "")
    own = {f"{name}.cue": f'bundle: instances: app: namespace: "{name}"\n' for name in ("staging", "prod")}
    world.git.commit({"base.cue": base, **own})
    world.source["bundles"] = [["base.cue", name] for name in own]
    return world


def test_each_is_cleared_under_its_own_rule_and_hold_and_credited_to_its_own_approvers(twins):
    rules = [{"name": "staging", "when": "target.contains('staging')", "then": "approve"}]
    head = twins.start(rules=rules).git.head
    twins.push("1.1.0", READS_SECRETS)
    assert f"shares its version with {PROD}" in twins.reaches("1.1.0", "waiting", target=STAGING)["reason"]

    twins.api("POST", "/controls/hold/set", json={"subject": PROD})
    assert twins.approve(twins.reaches("1.1.0", "pending", target=PROD))["state"] == "waiting"
    twins.apply()
    assert twins.git.head == head

    twins.api("POST", "/controls/hold/lift", json={"subject": PROD})
    wait_until(lambda: len(twins.updates(state="applied")) == 2)
    twins.sync()
    assert twins.git.git("rev-parse", "main^") == head
    held = twins.get("/permissions", kind="rbac")["items"]
    assert {p["target"]: p["approvedBy"] for p in held} == {STAGING: ["rule:staging"], PROD: ["security-1"]}
    assert not twins.events("drift.detected")


def test_a_refused_push_leaves_both_approved(twins):
    hook = twins.git.path / ".git" / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    twins.start(without=["applier"]).push("1.0.1")
    wait_until(lambda: len(twins.updates(state="approved")) == 2)
    with pytest.raises(PushRefused):
        twins.apply()
    assert [update["state"] for update in twins.updates()] == ["approved", "approved"]
