"""The compiler gives the results that were recorded from Cloudify's own parser."""

import json

import pytest

from tagwarden import cloudify
from tagwarden.pipeline.formats.cloudify.views import compilation_json
from tests.support.paths import CASES, CORPUS, needs_corpus

INVALID = CASES / "invalid-blueprints"
PUBLIC = CORPUS and CORPUS / "blueprints"


def recorded(folder):
    lines = (folder / "expected.jsonl").read_text().splitlines() if folder else []
    return [pytest.param(case, id=case["path"]) for case in map(json.loads, lines)]


@pytest.mark.parametrize("case", recorded(INVALID))
def test_each_fault_has_its_code_and_a_place(case):
    result = cloudify.compile(INVALID / case["path"])

    assert {problem.code for problem in result.problems} == {case.get("code")}
    assert all(
        problem.file.endswith(case["path"]) and problem.line and problem.column for problem in result.problems
    )
    # Cloudify points at the enclosing entity, where the compiler points at the field.
    assert any(case.get("line", 0) <= problem.line <= case.get("line", 99) + 4 for problem in result.problems)


@needs_corpus
@pytest.mark.parametrize("case", recorded(PUBLIC))
def test_public_blueprints_compile_as_they_do_on_a_manager(case):
    result = cloudify.compile(PUBLIC / case["path"], PUBLIC / "catalog")

    assert result.valid == case["valid"], result.problems
    if result.valid:
        found = json.loads(json.dumps(compilation_json(result)))
        assert {key: found[key] for key in case if key != "path"} | {"path": case["path"]} == case
        read = {each.value for each in cloudify.permissions(result.blueprint) if each.kind == "secret"}
        assert read >= {*case["secrets"], *case.get("input_secrets", [])}
    else:
        assert case["code"] in [problem.code for problem in result.problems]
