"""An editor with the schema agrees with the loader."""

import json

import pytest
from jsonschema import Draft202012Validator

from tagwarden.pipeline.documents.reader import read_documents
from tagwarden.pipeline.domain.errors import InvalidInput
from tagwarden.pipeline.settings.loading import load_settings
from tagwarden.pipeline.settings.schema import settings_schema
from tests.support.cli import tagwarden
from tests.support.paths import EXAMPLES

VARIABLES = {
    "NAME": "main",
    "ROLE": "admin",
    "NUMBER": "2",
    "FLAG": "true",
    "EVERY": "5m",
    "HOST": "a.example",
}
ACCEPTED = [
    "users:\nrules:\nlisten:\noidc:\njetstream:",
    "users: [{name: '${NAME}', role: '${ROLE}', token: 12345, groups: [2024]}, {name: 7}]",
    "registries: [{name: '${NAME}', host: '${HOST}:5000', poll: '${EVERY}', plainHttp: '${FLAG}'}]",
    "registries: [{name: a, host: a, poll: 1h30m, plainHttp: yes, webhook: null, password: '$${KEPT}'}]",
    "jetstream: {replicas: '${NUMBER}'}\npublicUrl: https://${HOST}",
    "rules: [{name: a, when: true, quorum: '2', minAge: 7d}, {name: b, quorum: '${NUMBER}', then: null}]",
    "rules: [{name: a, window: {days: [mon], from: 09:00, to: 17:00, zone: Europe/Berlin}}]",
    "sources: [{name: a, git: ., bundles: [a.cue, [b.cue, c.cue]], kubeVersion: 1.31, branch: 2024}]",
    "sources: [{name: a, git: ., values: {A: true, B: 2, C: '${NAME}', D: ''}}]",
    "oidc: {issuer: a, clientId: 1, clientSecret: '${NAME}', roles: {admin: [ops]}}",
]
REFUSED = [
    "user: []",
    "users: [{name: a, role: owner}]",
    "users: [{role: admin}]",
    "users: [{name: a, groups: ops}]",
    "registries: [{name: a, host: 'https://a'}]",
    "registries: [{name: a, host: a, poll: 5}]",
    "registries: [{name: a, host: a, plain_http: true}]",
    "rules: [{name: a, quorum: 0}]",
    "rules: [{name: a, quorum: two}]",
    "oidc: {issuer: a, clientId: a, clientSecret: a, roles: {owner: [ops]}}",
]


@pytest.fixture(scope="module")
def editor():
    Draft202012Validator.check_schema(settings_schema())
    return Draft202012Validator(settings_schema(), format_checker=Draft202012Validator.FORMAT_CHECKER)


def test_the_stored_schema_is_current():
    stored = json.loads((EXAMPLES.parent / "docs/reference/settings.schema.json").read_text())
    advice = "run: tagwarden schema settings > docs/reference/settings.schema.json"
    assert stored == tagwarden("schema", "settings").json, advice


def test_the_example_passes(editor):
    editor.validate(read_documents(EXAMPLES / "tagwarden.yaml")[0].value)


@pytest.mark.parametrize("text", ACCEPTED)
def test_what_the_loader_accepts_passes(text, editor, tmp_path):
    (path := tmp_path / "tagwarden.yaml").write_text(text)
    load_settings(path, VARIABLES)
    editor.validate(read_documents(path)[0].value)


@pytest.mark.parametrize("text", REFUSED)
def test_a_mistake_is_flagged_by_both(text, editor, tmp_path):
    (path := tmp_path / "tagwarden.yaml").write_text(text)
    with pytest.raises(InvalidInput):
        load_settings(path, VARIABLES)
    assert not editor.is_valid(read_documents(path)[0].value)
