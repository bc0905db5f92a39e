import json

import pytest
import yaml

from tests.bundles.support import bundle, instance
from tests.support.cli import tagwarden

PINNED = 'url: URL, version: "1.0.0" @timoni(update:semver:1.x)'


def test_update_rewrites_the_file_unless_it_is_a_dry_run(fleet):
    old, new, _ = map(fleet.push, ("1.0.0", "1.1.0", "2.0.0"))
    instances = instance("app", f'{PINNED}, digest: "{old.digest}"') + instance("lab", "url: URL")
    fleet.write({"b.cue": bundle(instances)})
    (fleet.root / "b.cue").chmod(0o640)
    before = fleet.read("b.cue")

    planned = tagwarden("bundle", "update", "-f", "b.cue", "--dry-run", "-o", "json").json

    assert fleet.read("b.cue") == before
    assert [(each["to"], each["toDigest"]) for each in planned["changes"]] == [("1.1.0", new.digest)]
    assert (planned["skipped"], planned["errors"]) == ([{"instance": "lab", "reason": "version-not-set"}], [])
    assert "app: 1.0.0 -> 1.1.0" in tagwarden("bundle", "update", "-f", "b.cue").out
    assert fleet.read("b.cue") == before.replace("1.0.0", "1.1.0").replace(old.digest, new.digest)
    assert [(path.name, path.stat().st_mode & 0o777) for path in fleet.root.iterdir()] == [("b.cue", 0o640)]


def test_any_error_exits_1_and_writes_nothing(fleet):
    fleet.push("1.1.0")
    absent = instance("gone", PINNED.replace("URL", f'"oci://{fleet.repository}-retired"'))
    fleet.write({"b.cue": bundle(instance("app", PINNED) + absent)})
    before = fleet.read("b.cue")

    result = tagwarden("bundle", "update", "-f", "b.cue", "-o", "json")

    assert (result.code, len(result.json["changes"]), fleet.read("b.cue")) == (1, 1, before)
    assert [(each["reason"], each["file"]) for each in result.json["errors"]] == [("list-failed", "b.cue")]


def test_update_is_a_filter_for_standard_input_and_names_what_moves_along(fleet):
    fleet.push("1.1.0")
    instances = instance("app", "url: URL, version: _v") + instance("echo", 'url: URL, version: "\\(_v)"')
    text = fleet.text(bundle(instances, '_v: "1.0.0"'))

    result = tagwarden("bundle", "update", "-f", "-", "--level", "minor", stdin=text.encode())

    assert result.out == text.replace("1.0.0", "1.1.0")
    assert "echo: moves along" in result.err
    assert list(fleet.root.iterdir()) == []


@pytest.mark.parametrize(
    ("modules", "reason"),
    [
        ([f'url: URL, version: "{each}", digest: _d' for each in ("1.0.0", "1.1.0")], "shared-digest"),
        (["url: URL, digest: _d @timoni(update:semver:1.x)"], "semver-needs-literal"),
    ],
)
def test_a_bundle_that_contradicts_itself_fails_update_and_vet(fleet, modules, reason):
    instances = "".join(instance(f"app{index}", module) for index, module in enumerate(modules))
    fleet.write({"b.cue": bundle(instances, '_d: "sha256:0"')})

    assert tagwarden("bundle", "update", "-f", "b.cue", "-o", "json").json["errors"][0]["reason"] == reason
    assert tagwarden("bundle", "vet", "-f", "b.cue", "-o", "json").json["problems"][0]["reason"] == reason


@pytest.mark.parametrize(("name", "dump"), [("b.yaml", yaml.safe_dump), ("b.json", json.dumps)])
def test_build_prints_the_objects_of_a_data_bundle_in_its_order(fleet, name, dump):
    fleet.push("1.0.0", latest=True)
    each = {"module": {"url": f"oci://{fleet.repository}"}, "namespace": "shop"}
    data = {
        "bundle": {"apiVersion": "v1alpha1", "name": "shop", "instances": {"zeta": each, "alpha": dict(each)}}
    }
    fleet.write({name: "\ufeff" + dump(data, sort_keys=False)})

    objects = yaml.safe_load_all(tagwarden("bundle", "build", "-f", name).out)

    assert [item["metadata"]["name"] for item in objects] == ["zeta", "alpha"]


def test_build_refuses_a_tag_that_has_left_its_pinned_digest(fleet):
    stale = fleet.push("1.0.0").digest
    fleet.push("1.0.0", more="// Pushed again.")
    fleet.write({"b.cue": bundle(instance("app", f'{PINNED}, digest: "{stale}"'))})

    result = tagwarden("bundle", "build", "-f", "b.cue", "-o", "json")

    assert (result.code, result.json["problems"][0]["reason"]) == (1, "digest-mismatch")


@pytest.mark.parametrize("verb", ["update", "pin", "build", "vet"])
def test_a_missing_file_could_not_run_and_a_wrong_one_is_a_finding(fleet, verb):
    fleet.write({"b.cue": bundle(instance("app", PINNED, namespace="Not A Name")), "other.cue": "a: 1"})

    missing, wrong, other = (
        tagwarden("bundle", verb, "-f", name) for name in ("no.cue", "b.cue", "other.cue")
    )

    assert (missing.code, wrong.code, other.code) == (2, 1, 1)
    assert "b.cue:8:12: bundle.instances.app.namespace" in wrong.err
    assert "no bundle is defined" in other.err


def test_conditions_on_runtime_values_hide_no_instance_from_update(fleet):
    fleet.push("1.1.0")
    conditional = f'if _stage == "live" {{{instance("extra", "url: URL")}}}\n'
    header = "_stage: string @timoni(runtime:string:STAGE)"
    fleet.write({"b.cue": bundle(conditional + instance("app", PINNED), header)})
    before = fleet.read("b.cue")

    assert (
        tagwarden("bundle", "pin", "-f", "b.cue", "-o", "json").json["errors"][0]["reason"] == "not-concrete"
    )
    result = tagwarden("bundle", "update", "-f", "b.cue", "-o", "json").json

    assert result["skipped"] == [{"instance": "extra", "reason": "runtime"}]
    assert fleet.read("b.cue") == before.replace("1.0.0", "1.1.0")


def test_one_file_option_takes_several_files(fleet):
    fleet.push("1.1.0")
    fleet.write(
        {
            "a.cue": bundle(instance("app", "url: URL")),
            "b.cue": 'bundle: instances: app: module: version: "1.0.0"\n',
        }
    )

    result = tagwarden("bundle", "update", "-f", "a.cue", "b.cue", "--level", "minor", "-o", "json")

    assert (result.code, result.json["files"], '"1.1.0"' in fleet.read("b.cue")) == (0, ["b.cue"], True)
