"""`tagwarden up` as a process of its own."""

import os
import signal

import psutil

from tagwarden.pipeline.adapters.programs.locate import find_program
from tests.support.cli import tagwarden
from tests.support.waiting import wait_until


def test_sigterm_during_a_review_loses_nothing_and_leaves_no_child(world, start, tmp_path):
    stall, stalled, cue = tmp_path / "stall", tmp_path / "stalled", tmp_path / "bin" / "cue"
    cue.parent.mkdir()
    stalling = f'[ -e "{stall}" ] && : > "{stalled}" && exec /bin/sleep 100'
    cue.write_text(f'#!/bin/sh\n{stalling}\nexec "{find_program("cue")}" "$@"\n')
    cue.chmod(0o755)
    del world.settings["nats"]
    world.push("1.0.0")
    world.pin()
    up = start("tagwarden", "up", "-c", world.write_settings(), PATH=f"{cue.parent}:{os.environ['PATH']}")
    wait_until(lambda: world.answers("/readyz"), timeout=120)

    second = tagwarden("up", "-c", world.settings_file)
    assert (second.code, "another `tagwarden up` is running" in second.err) == (2, True)

    stall.touch()
    world.push("1.0.1")
    world.hook("app", "1.0.1")
    wait_until(stalled.exists)
    children = psutil.Process(up.pid).children(recursive=True)
    up.send_signal(signal.SIGTERM)
    assert up.wait(45) == 0
    assert children
    assert not [child for child in children if child.is_running()]
    assert "Traceback" not in up.log
    assert "update.planned" in up.log

    world.start().reaches("1.0.1", "applied")
    assert not world.events("work.failed") + world.events("update.blocked")


def test_a_wrong_probe_address_is_refused():
    assert "expected a host and a port" in tagwarden("worker", "planner", "--probes", "8481").err
