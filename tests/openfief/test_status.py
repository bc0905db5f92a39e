import pytest

from tagwarden.pipeline.formats.openfief.plugin import Plugin
from tagwarden.pipeline.formats.openfief.status import rollout
from tests.support.plugins import IMAGE, asking, grant, plugin

MANIFEST = asking("a.example")


def ready(reason, status="True"):
    return {"conditions": [{"type": "Ready", "status": status, "reason": reason}]}


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({}, "healthy"),
        ({"observedGeneration": 1}, "progressing"),
        ({"observedGeneration": 1, **ready("InvalidConfig", "False")}, "progressing"),
        ({"deployed": {"image": IMAGE.replace("aaaa", "bbbb")}}, "progressing"),
        ({"effective": asking()}, "progressing"),
        ({"pendingApproval": {"somethingNew": True}}, "progressing"),
        ({"conditions": None}, "progressing"),
        (ready("RunningPreviousVersion"), "progressing"),
        (ready("SomethingNew"), "progressing"),
        (ready("InvalidConfig", "False"), "failed"),
        ({"conditions": [{"type": "SignatureVerified", "status": "False", "reason": "Unsigned"}]}, "failed"),
        ({"conditions": [{"type": "SignatureVerified", "status": "Unknown"}]}, "progressing"),
    ],
)
def test_only_the_whole_proof_confirms_a_rollout(change, state):
    resource = plugin(MANIFEST)
    resource["metadata"]["generation"] = 2
    proof = {"observedGeneration": 2, "deployed": resource["spec"], "effective": MANIFEST, **ready("Running")}
    resource["status"] = proof | change
    assert rollout(Plugin(resource, grant(MANIFEST)), IMAGE.partition("@")[2]).state == state
