import pytest

from tagwarden.pipeline.domain.errors import InvalidInput
from tests.support.paths import needs_corpus

CHECKS = """
timoni: healthChecks: {
	any: #HealthCheckForCondition & {group: "example.com"}
	disk: {
		group: "example.com"
		kind:  "Disk"
		#object: {...}
		current: #object.status.free > 0
		failed:  #object.status.broken
	}
}
"""


def live(kind, status, api="example.com/v1"):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": "a", "generation": 2}} | (
        {"status": status} if status else {}
    )


def condition(kind, status="True", **more):
    return {"conditions": [{"type": kind, "status": status, **more}]}


BY_CONDITION = [
    (None, "InProgress"),
    (condition("Ready"), "Current"),
    (condition("Ready", "False"), "InProgress"),
    (condition("Ready", observedGeneration=2), "Current"),
    (condition("Ready", observedGeneration=1), "InProgress"),
    (condition("Ready") | {"observedGeneration": 1}, "InProgress"),
    (condition("Ready") | {"observedGeneration": 2}, "Current"),
    (condition("Stalled"), "Failed"),
    (condition("Stalled", observedGeneration=1), "InProgress"),
]


def test_conditions_count_only_for_the_present_generation(modules, tiny, evaluations):
    build = modules.build(tiny(more=CHECKS), "a", "b")
    assert [(check.name, check.kind) for check in modules.health_checks(build)] == [
        ("any", ""),
        ("disk", "Disk"),
    ]
    evaluations.clear()
    answers = modules.health(build, [live("Cache", status) for status, _ in BY_CONDITION])
    assert [answer.status for answer in answers] == [expected for _, expected in BY_CONDITION]
    assert len(evaluations) == 1


@needs_corpus
def test_timonis_own_definition_gives_the_same_answers(modules, public):
    build = modules.build(modules.local(public("health-check")), "a", "b")
    answers = modules.health(
        build, [live("Demo", status, "testing.timoni.sh/v1") for status, _ in BY_CONDITION]
    )
    assert [answer.status for answer in answers] == [expected for _, expected in BY_CONDITION]


def test_a_kind_beats_its_group_and_an_error_spoils_only_its_own_object(modules, tiny):
    objects = [
        live("Disk", {"free": 1}),
        live("Disk", {"free": "plenty"}),
        live("Pod", None, "v1"),
        live("Disk", {"free": 1, "broken": True}),
        live("Disk", condition("Ready")),
        live("Cache", {"observedGeneration": "two"}),
    ]
    answers = modules.health(modules.build(tiny(more=CHECKS), "a", "b"), objects)
    assert [answer and answer.status for answer in answers] == [
        "Current",
        None,
        None,
        "Failed",
        "InProgress",
        None,
    ]
    assert "current: invalid operands" in answers[1].error
    assert "observedGeneration: conflicting" in answers[5].error
    assert answers[2] is None


def test_a_module_without_checks_costs_no_process(modules, tiny, evaluations):
    assert modules.health(modules.build(tiny(), "a", "b"), [live("Disk", None)]) == [None]
    assert len(evaluations) == 1


def test_two_checks_for_one_kind_are_an_error(modules, tiny):
    more = CHECKS + 'timoni: healthChecks: again: {group: "example.com", current: true}'
    with pytest.raises(InvalidInput, match="both check every kind of example"):
        modules.health_checks(modules.build(tiny(more=more), "a", "b"))
