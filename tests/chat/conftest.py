import pytest

from tagwarden.pipeline.adapters.chat.message import Line, Message
from tests.support.slack import MockSlack

HOSTILE = (
    "@everyone @here <!channel> <@U123> <@&42> <users/all> <at>all</at> [here](https://evil.example/x) "
    "www.evil.example *bold* _it_ `code` ~~gone~~ <b>tag</b> "
    "&#64;all {{DATE(2026-01-01T00:00:00Z)}}\n# big\u202e\ud800"
)


@pytest.fixture
def slack():
    with MockSlack() as server:
        yield server


@pytest.fixture
def event():
    return {"specversion": "1.0", "id": "41", "type": "approval.requested", "data": {"target": "größe"}}


@pytest.fixture
def approval():
    return Message(
        "Approval needed: redis 1.0.0 to 1.1.0",
        "warning",
        [("Target", "fleet/shop"), ("Version", "1.0.0 to 1.1.0")],
        [Line("may read Secrets in every namespace", "critical"), Line("may list Pods", "low")],
        link="https://tagwarden.example.com/updates/u-1",
        approval_id="u-1",
        footer="0 of 2 approvals",
    )


@pytest.fixture
def hostile():
    return Message(
        HOSTILE, "info", [(HOSTILE, HOSTILE)], [Line(HOSTILE)], link="javascript:x()", footer=HOSTILE
    )


@pytest.fixture(params=["word ", "&<", "😀", "a.b-"])
def huge(request, approval):
    filler = request.param * 2000
    lines = [Line(f"item {filler}", "critical")] * 500
    return Message(filler, "failure", [(filler, filler)] * 30, lines, 100, approval.link, "u-1", filler)
