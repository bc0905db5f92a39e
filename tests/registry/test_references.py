import pytest

from tagwarden.pipeline.domain.errors import InvalidInput
from tagwarden.pipeline.domain.references import Reference, is_loopback, parse_reference

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("nginx", Reference("docker.io/library/nginx")),
        ("team/app:1.10", Reference("docker.io/team/app", "1.10")),
        ("index.docker.io/nginx", Reference("docker.io/library/nginx")),
        ("oci://GHCR.io/Team/App:RC1", Reference("ghcr.io/team/app", "RC1")),
        ("localhost/app/", Reference("localhost/app")),
        (f"registry:5000/a/b__c:1@{DIGEST}", Reference("registry:5000/a/b__c", "1", DIGEST)),
        (f"[::1]:5000/app@{DIGEST}", Reference("[::1]:5000/app", None, DIGEST)),
    ],
)
def test_each_spelling_has_one_normal_form(text, expected):
    assert parse_reference(text) == expected == parse_reference(str(expected))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a.io/",
        "a.io/b:",
        "a.io/b:1+2",
        "a.io/../b",
        "a.io/b?c",
        "a.io/b@sha256:1",
        "https://a.io/b",
        "a" * 300,
    ],
)
def test_what_is_not_a_reference_is_refused(text):
    with pytest.raises(InvalidInput):
        parse_reference(text)


@pytest.mark.parametrize("text", ["oci://user:hunter2@a.io/b", "https://user:hunter2@a.io"])
def test_a_login_in_a_reference_is_not_repeated(text):
    with pytest.raises(InvalidInput) as caught:
        parse_reference(text)
    assert "hunter2" not in str(caught.value)


def test_only_this_machine_is_loopback():
    assert all(map(is_loopback, ["localhost", "127.0.0.2:5000", "[::1]:5000", "[::1]"]))
    assert not any(map(is_loopback, ["localhost.example.com", "127.0.0.1.example.com:80", "192.0.2.1"]))
