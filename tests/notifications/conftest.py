import pytest

from tests.support.slack import TEAM, MockSlack


@pytest.fixture
def slack():
    with MockSlack() as server:
        yield server


@pytest.fixture
def slack_app(world, slack):
    """A destination with buttons. Each user's Slack id is their name in capitals, without the dash."""
    for user in world.settings["users"]:
        user["slack"] = f"{TEAM}/{user['name'].upper().replace('-', '')}"
    return {
        "name": "chat",
        "type": "slack",
        "token": slack.bot_token,
        "channel": "#ops",
        "api": slack.api_url,
        "signingSecret": slack.signing_secret,
        "events": ["approval.requested"],
    }
