import subprocess

import pytest

from tagwarden.pipeline.adapters.programs.locate import find_program
from tests.bundles.support import bundle, instance
from tests.support.cli import tagwarden
from tests.support.modules import push_module

HEAD = 'bundle: {apiVersion: "v1alpha1",  name: "shop"}\nbundle: instances: [_]: namespace: "shop"\n'
VERSION = 'version: "2.8.0-0" @timoni(update:semver:2.x)'
STYLES = {
    "block": (
        "bundle: instances: app: module: {\n  url: URL // ours\n}\n",
        f"bundle: instances: app: module: {{\n  url: URL // ours\n  {VERSION}\n  digest: SHA\n}}\n",
    ),
    "chain": (
        "bundle: instances: app: {\n\tmodule: url: URL\n}",
        f"bundle: instances: app: {{\n\tmodule: url: URL\n\tmodule: {VERSION}\n\tmodule: digest: SHA\n}}",
    ),
    "inline": (
        "bundle: instances: app: {module: {url: URL}}",
        f"bundle: instances: app: {{module: {{url: URL, {VERSION}, digest: SHA}}}}",
    ),
    "loop": (
        'for n in ["a", "b"] {bundle: instances: (n): module: url: URL}',
        'for n in ["a", "b"] {bundle: instances: (n): module: url: URL, '
        f"bundle: instances: (n): module: {VERSION}, bundle: instances: (n): module: digest: SHA}}",
    ),
    "latest": (
        'bundle: instances: app: module: {url: URL, version: "latest"}',
        f"bundle: instances: app: module: {{url: URL, {VERSION}, digest: SHA}}",
    ),
    "let": (
        'let V = "2.8.0-0"\nbundle: instances: app: module: {url: URL, version: V}',
        'let V = "2.8.0-0"\nbundle: instances: app: module: '
        "{url: URL, version: V @timoni(update:semver:2.x), digest: SHA}",
    ),
    "own policy": (
        'bundle: instances: app: module: {url: URL, version: "latest" @timoni(update:digest)}',
        'bundle: instances: app: module: {url: URL, version: "latest" @timoni(update:digest), digest: SHA}',
    ),
}


def pin(*flags):
    return tagwarden("bundle", "pin", "-f", "b.cue", "-o", "json", *flags)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("before", "after"), STYLES.values(), ids=STYLES)
def test_what_is_missing_is_added_in_the_style_of_the_file(fleet, before, after, newline):
    digest = fleet.push("2.8.0-0", latest=True).digest
    fleet.push("2.9.0-0")
    fleet.write({"b.cue": (HEAD + before).replace("\n", newline)})

    assert pin().json["errors"] == []

    assert fleet.read("b.cue") == fleet.text(HEAD + after).replace("SHA", f'"{digest}"').replace(
        "\n", newline
    )


def test_a_pinned_prerelease_is_left_alone_by_pin_and_moved_by_update(fleet):
    fleet.push("2.8.0-0")
    fleet.write({"b.cue": bundle(instance("app", "url: URL"))})
    before = fleet.read("b.cue")

    assert (pin("--dry-run").json["files"], fleet.read("b.cue")) == (["b.cue"], before)
    assert pin("--level", "patch").json["pinned"][0]["policy"] == "semver:2.8.x"
    assert pin().json["skipped"] == [{"instance": "app", "reason": "pinned"}]
    fleet.push("2.8.1-0")
    assert tagwarden("bundle", "update", "-f", "b.cue", "-o", "json").json["changes"][0]["to"] == "2.8.1-0"


def test_a_formatted_file_stays_formatted(fleet):
    fleet.push("1.0.0", latest=True)
    fleet.write({"b.cue": bundle(instance("app", "\nurl: URL\n"))})
    subprocess.run([find_program("cue"), "fmt", "b.cue"], check=True)

    assert pin().json["files"] == ["b.cue"]

    assert subprocess.run([find_program("cue"), "fmt", "--check", "b.cue"]).returncode == 0


def test_instances_of_one_template_get_their_own_versions(fleet):
    for name, version in (("a", "1.0.0"), ("b", "2.0.0")):
        push_module(f"{fleet.repository}/{name}", version, latest=True)
    template = f'bundle: instances: [N=_]: module: url: "oci://{fleet.repository}/\\(N)"\n'
    fleet.write({"b.cue": HEAD + template + "bundle: instances: {a: {}, b: {}}"})

    assert pin().code == 0

    vetted = tagwarden("bundle", "vet", "-f", "b.cue", "-o", "json").json["instances"]
    assert [(row["version"], bool(row["digest"])) for row in vetted] == [("1.0.0", True), ("2.0.0", True)]


def test_a_repository_that_cannot_be_read_leaves_the_file_alone(fleet):
    fleet.write({"b.cue": bundle(instance("app", "url: URL") + instance("local", 'url: "file://app"'))})
    before = fleet.read("b.cue")

    result = pin()

    assert (result.code, fleet.read("b.cue")) == (1, before)
    assert result.json["skipped"] == [{"instance": "local", "reason": "not-oci"}]
