"""What is on the bus is what the AsyncAPI document says, and a user's own consumer can read it."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import nats
from jsonschema import Draft7Validator

from tagwarden.pipeline.domain.events import EVENT_TYPES
from tests.support.cli import tagwarden
from tests.support.paths import EXAMPLES
from tests.support.waiting import wait_until
from tests.support.world import READS_SECRETS, TARGET


async def on_the_bus(url, count):
    async with await nats.connect(url) as connection:
        subscription = await connection.jetstream().subscribe("tagwarden.>", ordered_consumer=True)
        return [await subscription.next_msg(30) for _ in range(count)]


async def settled_up_to(url):
    async with await nats.connect(url) as connection:
        return (await connection.jetstream().consumer_info("TAGWARDEN", "my-consumer")).ack_floor.consumer_seq


@contextmanager
def consumer(url):
    command, environment = [sys.executable, EXAMPLES / "consumer.py"], os.environ | {"NATS_URL": url}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout
        finally:
            process.terminate()


def test_events_fit_their_description_and_the_example_consumer_resumes(world):
    url = world.start_at_first_version().settings["nats"]
    with consumer(url) as lines:
        world.push("1.0.1")
        assert lines.readline() == f"{TARGET} 1.0.1 approved by rule:default\n"
        wait_until(lambda: world.call(settled_up_to(url)) == 1)
    world.push("1.1.0", READS_SECRETS)
    world.approve(world.reaches("1.1.0", "pending"))
    world.reaches("1.1.0", "applied")
    with consumer(url) as lines:
        assert lines.readline() == f"{TARGET} 1.1.0 approved by security-1\n"

    document = tagwarden("schema", "events").json
    assert document["channels"].keys() == EVENT_TYPES.keys()
    for message in world.call(on_the_bus(url, len(world.events()))):
        event = json.loads(message.data)
        assert document["channels"][event["type"]]["address"] == message.subject
        payload = Draft7Validator(
            {**document["components"]["messages"][event["type"]]["payload"], **document}
        )
        payload.validate(event)
        assert not payload.is_valid(event | {"data": {}})


def test_the_manual_lists_every_type():
    manual = (EXAMPLES.parent / "docs/events.md").read_text()
    assert [type for type in EVENT_TYPES if f"| `{type}` |" not in manual] == []
