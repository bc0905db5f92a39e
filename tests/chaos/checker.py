"""What must hold after any faults. Each check yields its violations, and uses none of the product's code."""

import hashlib
import json
from collections import Counter
from itertools import pairwise

QUORUM = 2


def every_target_is_at_its_newest_fit_release(evidence):
    newest = {r.module: (r.version, r.digest) for r in evidence.releases if r.fit}
    for source, commits in evidence.branches.items():
        for module, wanted in newest.items():
            if (pinned := commits[-1].pins.get(module)) != wanted:
                yield f"{source} pins {module} at {pinned}, not at {wanted}"


def nothing_was_written_without_the_approval_that_it_needed(evidence):
    for commit, old, new in _steps(evidence):
        if not (old and new and new.fit):
            yield f"{commit.id} pins what was never fit to be written"
        elif evidence.releases.index(new) < evidence.releases.index(old):
            yield f"{commit.id} goes back from {old.version} to {new.version}"
        elif gained := new.reads - old.reads:
            voters = {
                vote.user
                for vote in evidence.votes
                if (vote.update, vote.digest) == (commit.update, new.digest)
                and vote.sent_at < evidence.arrivals[commit.id]
            }
            if len(voters) < QUORUM:
                yield f"{commit.id} gains {sorted(gained)} with the votes of {sorted(voters)}"


def each_update_was_committed_once_and_journaled_once(evidence):
    committed = [(c.update, c.id) for commits in evidence.branches.values() for c in commits if c.update]
    journaled = [
        (e["subject"], e["data"]["commit"]) for e in evidence.journal if e["type"] == "update.applied"
    ]
    pins_changed = Counter(commit.update for commit, _, _ in _steps(evidence))
    for update, times in Counter(update for update, _ in committed).items():
        if (times, pins_changed[update]) != (1, 1):
            yield f"update {update} has {times} commits, which change {pins_changed[update]} pins"
    if pins_changed[None]:
        yield "a pin was changed by a commit that names no update"
    for update, commit in Counter(committed) - Counter(journaled):
        yield f"{commit} of update {update} is not in the journal"
    for update, commit in Counter(journaled) - Counter(committed):
        yield f"the journal has {commit} of update {update} once more than git"


def no_foreign_commit_was_lost(evidence):
    kept = {commit.id for commits in evidence.branches.values() for commit in commits}
    return (f"{commit} is gone" for commit in evidence.foreign if commit not in kept)


def no_update_is_stuck_and_no_write_passed_for_drift(evidence):
    for update, state in evidence.states.items():
        if state not in ("applied", "blocked", "rejected", "superseded"):
            yield f"update {update} is {state}"
    for entry in evidence.journal:
        if entry["type"] == "drift.detected":
            yield f"entry {entry['seq']} reports drift: {entry['data']['message']}"


def every_notification_arrived(evidence):
    arrived = {(event["seq"], event["hash"]) for event in evidence.notifications}
    journaled = {(entry["seq"], entry["hash"]) for entry in evidence.journal}
    # A destination is not told that it is down itself.
    owed = {(e["seq"], e["hash"]) for e in evidence.journal if e["data"].get("part") != "notifier"}
    yield from (f"entry {seq} never arrived" for seq, _ in sorted(owed - arrived))
    yield from (f"entry {seq} arrived but is not in the journal" for seq, _ in sorted(arrived - journaled))


def the_chain_verifies(evidence):
    previous = "0" * 64
    for seq, entry in enumerate(evidence.journal, 1):
        fields = [previous, seq, *(entry[name] for name in ("time", "type", "subject", "actor", "data"))]
        text = json.dumps(fields, sort_keys=True, separators=(",", ":"))
        if (previous := hashlib.sha256(text.encode()).hexdigest()) != entry["hash"]:
            yield f"the chain breaks at entry {seq}"
            return


CHECKS = [
    every_target_is_at_its_newest_fit_release,
    nothing_was_written_without_the_approval_that_it_needed,
    each_update_was_committed_once_and_journaled_once,
    no_foreign_commit_was_lost,
    no_update_is_stuck_and_no_write_passed_for_drift,
    every_notification_arrived,
    the_chain_verifies,
]


def violations(evidence):
    return [violation for check in CHECKS for violation in check(evidence)]


def commits_with_gains(evidence):
    return [commit for commit, old, new in _steps(evidence) if old and new and new.reads - old.reads]


def describe(evidence):
    states = ", ".join(f"{n} {state}" for state, n in Counter(evidence.states.values()).most_common())
    return (
        f"{len(evidence.releases)} releases; {len(evidence.states)} updates ({states}); "
        f"{len(commits_with_gains(evidence))} commits needed approval; "
        f"{len(evidence.journal)} journal entries; {len(evidence.notifications)} notifications"
    )


def _steps(evidence):
    """Each change of a pin: the commit, and the release before and after it."""
    releases = {(r.module, (r.version, r.digest)): r for r in evidence.releases}
    for commits in evidence.branches.values():
        for before, commit in pairwise(commits):
            for module, pin in before.pins.items():
                if (after := commit.pins.get(module)) != pin:
                    yield commit, releases.get((module, pin)), releases.get((module, after))
