"""`tagwarden validate`"""

import json

import pytest
import yaml

from tests.admission.builders import GROUP, crd, resource, ruled, unique_kind
from tests.support.cli import tagwarden
from tests.support.paths import CASES

SPEC = {"size": ruled("integer", "self >= oldSelf", message="may only grow") | {"maximum": 9}}
WIDGETS = f"""\
apiVersion: {GROUP}/v1
kind: Widget
metadata: {{name: good}}
---
apiVersion: {GROUP}/v1
kind: Widget
metadata: {{name: bad}}
spec:
  colour: red
  size: 10
"""


@pytest.fixture
def write(tmp_path):
    def write(name, *objects):
        (tmp_path / name).write_text(yaml.safe_dump_all(objects))
        return tmp_path / name

    return write


@pytest.mark.parametrize("saved", [WIDGETS, "\ufeff---\r\n---\r\n" + WIDGETS.replace("\n", "\r\n")])
def test_each_document_gets_a_verdict_and_each_problem_a_line(write, saved):
    result = tagwarden(
        "validate", "--crd", write("crd.yaml", crd(SPEC)), "-", "-o", "json", stdin=saved.encode()
    )
    assert result.code == 1
    assert [(each["kind"], each["name"], each["valid"]) for each in result.json] == [
        ("Widget", "good", True),
        ("Widget", "bad", False),
    ]
    lines = saved.splitlines()
    assert [
        (each["path"], each["reason"], lines[each["line"] - 1]) for each in result.json[1]["problems"]
    ] == [
        ("spec.colour", "UnknownField", "  colour: red"),
        ("spec.size", "FieldValueInvalid", "  size: 10"),
    ]


def test_the_recorded_cases_get_their_errors_from_json_files(tmp_path):
    folder = CASES / "custom-resources"
    cases = map(json.loads, (folder / "cases.jsonl").read_text(encoding="utf-8").splitlines())
    cases = [case for case in cases if "old" not in case]
    for at, case in enumerate(cases):
        (tmp_path / f"{at:03}.json").write_text(json.dumps(case["object"]))
    reports = tagwarden("validate", "--crd", folder, tmp_path, "-o", "json").json
    assert [sorted((each["path"], each["reason"]) for each in report["problems"]) for report in reports] == [
        sorted(
            (each["field"], each["reason"]) for each in case["errors"] + case.get("errors_after_pruning", [])
        )
        for case in cases
    ]


def test_old_objects_bring_transition_rules_and_hazards(write):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    new = write("new.yaml", crd(SPEC), resource({"size": 1}))
    assert tagwarden("validate", new).code == 0
    result = tagwarden("validate", "--old", write("old.yaml", resource({"size": 2}), claim), new)
    assert result.code == 1
    assert "may only grow" in result.out
    assert "old.yaml:9:1: PersistentVolumeClaim data is removed" in result.out


def test_a_resource_without_a_schema_is_said_to_be_unchecked(write):
    result = tagwarden(
        "validate", "--crd", write("crd.yaml", crd()), write("new.yaml", resource(kind="Gadget"))
    )
    assert (result.code, result.out.splitlines()[-1]) == (0, "1 unchecked")


def test_a_version_that_the_crd_lacks_is_invalid(write):
    result = tagwarden(
        "validate", "--crd", write("crd.yaml", crd()), write("new.yaml", resource(version="v9"))
    )
    assert result.code == 1
    assert f"use {GROUP}/v1" in result.out


@pytest.mark.parametrize(
    ("crds", "objects", "message"),
    [
        ([resource()], [resource()], "holds no CustomResourceDefinition"),
        ([crd() | {"spec": {}}], [resource()], "spec.group: Required value"),
        ([crd()], [], "no Kubernetes objects"),
    ],
)
def test_input_that_allows_no_check_is_an_error(write, crds, objects, message):
    result = tagwarden("validate", "--crd", write("crd.yaml", *crds), write("new.yaml", *objects))
    assert result.code == 2
    assert message in result.err


def test_a_cluster_supplies_schemas_and_served_versions(kube, write):
    kind = unique_kind()
    kube.install_crd(crd(SPEC, kind=kind))
    budget = {"apiVersion": "policy/v1beta1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}}
    file = write("new.yaml", resource({"size": 10}, kind=kind), budget)
    reports = tagwarden("validate", "--kubeconfig", kube.kubeconfig, file, "-o", "json").json
    assert [[each["reason"] for each in report["problems"]] for report in reports] == [
        ["FieldValueInvalid"],
        ["NotServed"],
    ]


def test_an_object_without_its_type_is_invalid_and_the_others_still_get_verdicts(write):
    text = f"kind: Widget\n---\nmetadata: {{name: bare}}\n---\n{WIDGETS}"
    command = ("validate", "--crd", write("crd.yaml", crd(SPEC)), "-", "-o", "json")
    result = tagwarden(*command, stdin=text.encode())
    assert (result.code, [each["valid"] for each in result.json]) == (1, [False, False, True, False])
    assert [(each["path"], each["reason"], each["line"]) for each in result.json[1]["problems"]] == [
        ("apiVersion", "FieldValueRequired", 3),
        ("kind", "FieldValueRequired", 3),
    ]
