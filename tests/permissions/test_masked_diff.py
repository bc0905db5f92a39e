import base64

import pytest

from tagwarden.pipeline.kube.diff import MAX_CHARACTERS, masked_diff
from tagwarden.pipeline.kube.masking import mask_text
from tests.support.objects import deployment, thing


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def settings(text):
    return thing("v1", "ConfigMap", data={"file": text})


def test_only_changed_objects_and_lines_are_shown():
    old, new = (
        [settings("a"), thing("v1", "Service", spec={"type": kind})] for kind in ("ClusterIP", "NodePort")
    )
    assert masked_diff(old, new[::-1]) == (
        "--- Service web\n+++ Service web\n@@ -3,4 +3,4 @@\n metadata:\n   name: web\n spec:\n"
        "-  type: ClusterIP\n+  type: NodePort\n"
    )


def test_a_secret_shows_which_key_changed_and_nothing_of_it():
    old, new = (
        thing("v1", "Secret", data={"a": encoded("same"), "b": encoded(text)}) for text in ("one", "two")
    )
    diff = masked_diff([old], [new])
    assert diff.endswith(
        "   a: '***'\n-  b: '***'\n+  b: '*** (changed)'\n kind: Secret\n metadata:\n   name: web\n"
    )


@pytest.mark.parametrize(
    "found",
    [
        deployment({"env": [{"name": "DB_PASSWORD", "value": "hunter2"}]}),
        deployment({"env": [{"name": "URL", "value": "postgres://app:hunter2@db/app"}]}),
        deployment({"env": [{"name": "URL", "value": "https://example.com/?access_token=hunter2"}]}),
        deployment({"args": ["--password", "hunter2"]}),
        deployment({"args": ["--api-key=hunter2"]}),
        settings("port 6379\nrequirepass hunter2\n"),
        settings('{"password":"hunter2"}'),
        settings("-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----"),
        thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec={"values": {"adminPassword": "hunter2"}}),
        thing("v1", "List", items=[thing("v1", "Secret", stringData={"a": "hunter2"})]),
        thing(
            "v1",
            "Secret",
            "a",
            {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}},
        ),
    ],
)
def test_plausible_credentials_are_masked(found):
    diff = masked_diff([], [found])
    assert "***" in diff
    assert "hunter2" not in diff


def test_names_of_secrets_stay_readable():
    found = deployment(volumes=[{"secret": {"secretName": "db-login"}}], automountServiceAccountToken=True)
    assert "***" not in masked_diff([], [found])


def test_a_secrets_contents_are_masked_where_they_were_copied():
    secret = thing("v1", "Secret", data={"a": encoded("correct horse")})
    assert "horse" not in masked_diff([secret], [secret, settings("say correct horse")])


def test_a_given_secret_is_masked_before_it_is_quoted_and_its_change_still_shows():
    diff = masked_diff([settings("it's\tone")], [settings("it's\ttwo")], ["it's\tone", "it's\ttwo"])
    assert "-  file: '***'\n+  file: '*** (changed)'\n" in diff


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_given_secret_is_masked_at_any_offset_in_base64(before):
    masked = mask_text(encoded(f"{before}correct horse battery!"), ["correct horse battery"])
    assert len(masked.replace("***", "")) <= 8


def test_a_short_secret_is_masked_only_as_a_whole_word():
    assert mask_text("prod is in production", ["prod", ""]) == "*** is in production"


def test_the_diff_is_bounded():
    diff = masked_diff([], [settings("\n".join(f"line {index}" for index in range(20_000)))])
    assert len(diff) < MAX_CHARACTERS + 100
    assert diff.endswith("[cut at 200,000 characters]\n")
