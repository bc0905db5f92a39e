"""Small files that would take for ever are refused, and long ones do not exhaust the stack."""

import pytest

from tagwarden import cloudify
from tagwarden.pipeline.formats.cloudify.mermaid import flowchart
from tagwarden.pipeline.formats.cloudify.problems import MAX_PROBLEMS
from tagwarden.pipeline.formats.cloudify.reading.units import MAX_FILE_BYTES
from tests.support.blueprints import compile_text, contained_in


def section(name, count, entry):
    return f"{name}:\n" + "".join(f"  n{i}: {entry.replace('NEXT', f'n{i + 1}')}\n" for i in range(count))


ALIASES = "dsl_definitions:\n  - &a0 [x]\n" + "".join(f"  - &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
DOUBLING_TYPES = section("data_types", 25, "{properties: {a: {type: NEXT}, b: {type: NEXT}}}") + "  n25: {}"
DOUBLING_TEXT = (
    section("inputs", 30, "{default: {string_replace: [{get_input: NEXT}, x, xxxx]}}") + "  n30: {default: x}"
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        pytest.param("#" * MAX_FILE_BYTES, "larger than 4 MiB", id="size"),
        pytest.param(ALIASES, "aliases expand", id="aliases"),
        pytest.param(DOUBLING_TYPES, "10,000 fields", id="data types"),
        pytest.param(
            section("node_types", 101, "{derived_from: NEXT}") + "  n101: {}", "100 types", id="hierarchy"
        ),
        pytest.param(DOUBLING_TEXT, "longer than", id="text"),
        pytest.param("inputs: {a: {default: {get_input: a}}}", "in a loop", id="loop"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, text, said):
    assert said in compile_text(tmp_path, text, inputs={}).problems[0].message


@pytest.mark.parametrize(
    ("imports", "said"), [(["a--self.yaml"], "20 deep"), (["a--self.yaml", "b--self.yaml"], "500 files")]
)
def test_imports_that_never_end_are_refused(tmp_path, imports, said):
    result = compile_text(tmp_path, "", {"self.yaml": {"imports": imports}}, imports=["self.yaml"])

    assert said in result.problems[-1].message


def test_the_report_says_when_it_stops(tmp_path):
    problems = compile_text(tmp_path, section("node_templates", 300, "{type: ghost}")).problems

    assert len(problems) == MAX_PROBLEMS + 1
    assert problems[-1].reason == "limit"


def test_a_pattern_that_backtracks_is_judged_at_once(tmp_path):
    text = f"inputs: {{a: {{default: {'a' * 60}b, constraints: [{{pattern: '(a+)+$'}}]}}}}"

    assert compile_text(tmp_path, text).problems[0].reason == "constraint-broken"


def test_containment_may_be_deeper_than_the_stack(tmp_path):
    text = section("node_templates", 1200, contained_in("NEXT")) + "  n1200: {type: cloudify.nodes.Compute}"

    blueprint = compile_text(tmp_path, text).require()

    assert blueprint.nodes["n0"].host == "n1200"
    assert flowchart(blueprint).count("subgraph") == 1200
    assert {each.kind for each in cloudify.permissions(blueprint)} == {"executor"}
