from datetime import time, timedelta

import pytest

from tagwarden.pipeline.domain.errors import InvalidInput
from tagwarden.pipeline.settings.loading import load_settings
from tests.support.cli import tagwarden

FULL = """\
listen: 127.0.0.1:8480
state: .tagwarden
users:
  - {name: security-1, token: "${TOKEN}", role: approver, groups: [security]}
registries:
  - name: main
    host: registry.example.com
    aliases: [registry.internal:5000]
    poll: 1h30m
    webhook: {type: distribution, secret: "$${KEPT}"}
sources:
  - name: fleet
    git: ../fleet
    bundles: ["bundles/*.cue", [base.cue, prod.cue]]
    values: {REPLICAS: 3, DEBUG: false}
  - {name: remote, git: "git@git.example.com:platform/fleet.git"}
clusters:
  - {name: prod, kubeconfig: prod.kubeconfig}
rules:
  - name: критические
    when: gained.exists(p, p.risk == "critical")
    then: ask
    approvers: [security]
    quorum: 2
    window: {from: 9:00, to: 17:00, zone: Europe/Berlin}
notify:
"""


def load(folder, content):
    path = folder / "tagwarden.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(path, {"TOKEN": "a: {b"})


def test_variables_stay_text_and_paths_are_relative_to_the_file(tmp_path):
    settings = load(tmp_path, FULL)
    assert settings.users[0].token.get_secret_value() == "a: {b"
    assert settings.registries[0].webhook.secret.get_secret_value() == "${KEPT}"
    assert settings.poll_of("registry.example.com/app") == timedelta(minutes=90)
    assert [s.git for s in settings.sources] == [
        str(tmp_path / "../fleet"),
        "git@git.example.com:platform/fleet.git",
    ]
    assert [value.get_secret_value() for value in settings.sources[0].values.values()] == ["3", "false"]
    assert (settings.state, settings.clusters[0].kubeconfig) == (
        tmp_path / ".tagwarden",
        tmp_path / "prod.kubeconfig",
    )
    assert (settings.rules[0].window.start, settings.rules[0].window.end) == (time(9), time(17))
    assert "a: {b" not in repr(settings)


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    saved = ("\ufeff---\n" + FULL + "---\n").replace("\n", "\r\n")
    assert load(tmp_path, saved) == load(tmp_path, FULL)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("listen:", "lisen:", 1, "nearest valid key is `listen`"),
        ("    poll:", "    pol:", 9, "nearest valid key is `poll`"),
        ("zone:", "timezone:", 25, "nearest valid key is `zone`"),
        ("secret:", "secert:", 10, "nearest valid key is `secret`"),
        ("${TOKEN}", "${UNSET}", 4, "the variable UNSET is not set"),
        ("1h30m", "90", 9, "expected a duration"),
        (":8480", "", 1, "a host and a port"),
        ("role: approver", "role: boss", 4, "'viewer', 'approver' or 'admin'"),
        ("gained.exists", "gains.exists", 21, "gains"),
        ('"critical")', '"critical"', 21, "rules[0].when"),
        ("Europe/Berlin", "Europe/Nowhere", 25, "Europe/Nowhere"),
        ("approvers: [security]", "approvers: [secrity]", 23, "no user"),
        ("name: remote", "name: prod", 18, "the same name as sources[1]"),
        ('"bundles/*.cue"', '"../*.cue"', 14, "inside the repository"),
        ("    git: ../fleet\n", "", 12, "git: this key is required"),
        ("    values:", "    cluster: test\n    values:", 15, "no cluster is named test"),
        ("notify:", "notify: [{name: a, type: webhook, url: u, events: [update.done]}]", 26, "no event type"),
    ],
)
def test_a_wrong_setting_gives_its_line_and_cause(tmp_path, old, new, line, cause):
    with pytest.raises(InvalidInput) as error:
        load(tmp_path, FULL.replace(old, new))
    (problem,) = error.value.problems
    assert (problem.file, problem.line) == (str(tmp_path / "tagwarden.yaml"), line)
    assert cause in str(problem)


@pytest.mark.parametrize("content", [None, "", "- a list", "a: [", "1: 2"])
def test_up_refuses_an_unusable_file_without_a_traceback(tmp_path, content):
    if content is not None:
        (tmp_path / "tagwarden.yaml").write_text(content)
    result = tagwarden("up", "-c", tmp_path / "tagwarden.yaml")
    assert (result.code, result.err.startswith(f"error: {tmp_path}/tagwarden.yaml")) == (2, True)


def test_a_number_in_the_place_of_text_stays_as_it_is_written(tmp_path):
    source = "{name: a, git: ., branch: 1.10, kubeVersion: 1.30, values: {A: 007}}"
    settings = load(tmp_path, f"sources: [{source}]\nusers: [{{name: b, token: 0123}}]")
    (source,), (user,) = settings.sources, settings.users
    assert (source.branch, source.kube_version) == ("1.10", "1.30")
    assert (source.values["A"].get_secret_value(), user.token.get_secret_value()) == ("007", "0123")


def test_a_registry_is_found_under_each_of_its_names(tmp_path):
    settings = load(tmp_path, "registries: [{name: hub, host: index.docker.io, poll: 1h}]")
    assert settings.poll_of("docker.io/library/redis") == timedelta(hours=1)


def test_rules_alone_need_their_variables_too():
    result = tagwarden(
        "rules", "test", "-c", "-", stdin=b"rules: [{name: a, when: \"source == '${UNSET}'\"}]"
    )
    assert (result.code, "<stdin>:1:19: rules[0].when: the variable UNSET is not set" in result.err) == (
        2,
        True,
    )
