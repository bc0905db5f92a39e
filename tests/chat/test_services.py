from contextlib import aclosing

import pytest

from tagwarden.pipeline.adapters.chat.services import open_destination
from tagwarden.pipeline.settings.people import NotifySettings
from tests.support.slack import buttons


async def send(message, event, **settings):
    async with aclosing(open_destination(NotifySettings(name="ops", **settings))) as destination:
        await destination.send(message, event)


@pytest.mark.parametrize(
    ("kind", "scheme", "field"),
    [
        ("webhook", "http", "specversion"),
        ("slack", "http", "blocks"),
        ("teams", "http", "attachments"),
        ("apprise", "json", "title"),
    ],
)
async def test_each_type_posts_in_its_own_format(serve, approval, event, kind, scheme, field):
    server = serve()
    await send(approval, event, type=kind, url=f"{scheme}://{server.host}")
    assert field in server.requests[0].json


async def test_slack_with_a_token_is_the_app(slack, approval, event):
    await send(approval, event, type="slack", token=slack.bot_token, channel="#ops", api=slack.api_url)
    assert list(buttons(slack.messages[0])) == ["approve", "reject"]
