"""Verdicts recorded from a real API server."""

import copy
import json

from tagwarden.pipeline.documents.reader import read_documents
from tagwarden.pipeline.kube.admission.validator import CrdValidator
from tests.support.paths import CASES, CORPUS, needs_corpus


def differences(folder):
    validator = CrdValidator()
    for file in folder.rglob("*.yaml"):
        validator.add_crds(document.value for document in read_documents(file))
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text(encoding="utf-8").splitlines()]
    wrong = {}
    for case in cases:
        given = copy.deepcopy(case["object"])
        verdict = validator.admit(given, case.get("old"))
        problems = [violation.to_problem() for violation in verdict.violations]
        errors = case["errors"] + case.get("errors_after_pruning", [])
        ours = sorted((each.path, each.reason) for each in problems), verdict.admitted, given
        theirs = (
            sorted((each["field"], each["reason"]) for each in errors),
            case.get("admitted"),
            case["object"],
        )
        if ours != theirs:
            wrong[case["id"]] = ours, theirs
    return len(cases), wrong


def test_every_feature_case_gets_the_servers_errors_and_admitted_object():
    assert differences(CASES / "custom-resources") == (346, {})


@needs_corpus
def test_every_public_case_gets_the_servers_errors_and_admitted_object():
    assert differences(CORPUS / "custom-resources") == (890, {})
