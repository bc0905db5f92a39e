import re
from pathlib import Path

import pytest

from tagwarden import cloudify
from tests.support.blueprints import compile_text, reasons

SHOWCASE = Path(__file__).parent / "showcase" / "blueprint.yaml"


def test_static_functions_are_evaluated_and_the_rest_stay_calls():
    shop = cloudify.compile(SHOWCASE, inputs={"port": 9000}).require().nodes["shop"]

    assert shop.properties["extra"][:8] == [
        "shop-9000",
        {"a": 1},
        3,
        "a.b-c",
        "b",
        "loud",
        "PEER.EXAMPLE",
        {"get_secret": ["login", "password"]},
    ]
    assert shop.relationships[1].source_operations["link.establish"].inputs == {
        "peer": {"get_attribute": ["TARGET", "ip"]},
        "own": 0.5,
    }


def test_a_call_that_waits_for_a_deployment_has_its_arguments_evaluated(tmp_path):
    text = """\
inputs: {user: {}}
outputs: {a: {value: {concat: [{get_input: user}, {get_secret: {get_input: user}}]}}}
"""

    output = compile_text(tmp_path, text, inputs={"user": "app"}).require().outputs["a"]

    assert output["value"] == {"concat": ["app", {"get_secret": "app"}]}


def test_self_keeps_its_meaning_when_another_node_reads_the_property(tmp_path):
    text = """\
node_templates:
  a: {type: cloudify.nodes.Compute, properties: {ip: {get_attribute: [SELF, address]}}}
  b: {type: cloudify.nodes.Compute, properties: {ip: {get_property: [a, ip]}}}
"""
    assert compile_text(tmp_path, text, inputs={}).require().nodes["b"].properties["ip"] == {
        "get_property": ["a", "ip"]
    }


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        ({"prot": 1}, "undeclared"),
        ({"port": "80"}, "wrong-type"),
        ({"port": True}, "wrong-type"),
        ({"port": 80}, "constraint-broken"),
        ({"name": "Shop"}, "constraint-broken"),
        ({"zones": ["a", "z"]}, "constraint-broken"),
        ({"peer": {"port": 1}}, "missing-value"),
    ],
)
def test_a_supplied_value_is_checked_like_a_default(inputs, reason):
    assert reasons(cloudify.compile(SHOWCASE, inputs=inputs)) == [reason]


def test_an_input_without_a_default_is_demanded_only_when_values_are_supplied(tmp_path):
    assert compile_text(tmp_path, "inputs: {a: {}}").valid
    assert reasons(compile_text(tmp_path, "inputs: {a: {}}", inputs={})) == ["missing-value"]


def test_a_path_that_leads_nowhere_in_a_supplied_value_is_a_problem(tmp_path):
    text = "inputs: {a: {}}\noutputs: {b: {value: {get_input: [a, key]}}}"

    assert reasons(compile_text(tmp_path, text, inputs={"a": {"other": 1}})) == ["bad-call"]


def test_a_refused_value_is_not_repeated_in_the_message(tmp_path):
    result = compile_text(tmp_path, "inputs: {a: {constraints: [{min_length: 20}]}}", inputs={"a": "hunter2"})

    assert [problem.message for problem in result.problems] == ["must satisfy min_length: 20"]


@pytest.mark.parametrize("value", ["abcd1234", "abcdefgh", "abc1", "admin1234", "12345678"])
def test_a_password_rule_with_look_aheads_is_judged_as_python_would(tmp_path, value):
    pattern = r"^(?=.*\d)(?=.*[a-z)])(?!admin).{8,}$"

    result = compile_text(
        tmp_path, f"inputs: {{a: {{constraints: [{{pattern: '{pattern}'}}]}}}}", inputs={"a": value}
    )

    assert (result.valid, result.warnings) == (bool(re.match(pattern, value)), ())


def test_a_pattern_that_cannot_be_applied_is_a_warning(tmp_path):
    result = compile_text(tmp_path, r"inputs: {a: {default: ab, constraints: [{pattern: '(.)\1'}]}}")

    assert result.valid
    assert "not checked" in result.warnings[0].message
