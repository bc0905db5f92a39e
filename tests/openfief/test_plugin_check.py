import json

import pytest

from tagwarden.pipeline.domain.permissions import diff_permissions
from tagwarden.pipeline.formats.openfief.plugin import resource_permissions
from tests.support.cli import tagwarden
from tests.support.paths import CASES, EXAMPLES
from tests.support.plugins import IMAGE, as_yaml, asking, grant, plugin

RECORDED = [json.loads(line) for line in (CASES / "plugins.jsonl").read_text().splitlines()]


def check(*resources):
    result = tagwarden("plugin", "check", "-", "-o", "json", stdin=as_yaml(*resources))
    return result.code, result.json[0]


def config_problems(schema, config):
    return check(plugin(asking(configSchema=schema), config=config), grant())[1]["problems"]


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["id"])
def test_each_case_gives_its_expected_sets(case):
    grants = [] if case["grant"] is None else [grant(case["grant"])]
    code, report = check(plugin(case["manifest"], config=case["config"]), *grants)
    assert {key: report[key] for key in case["expect"]} == case["expect"]
    assert (code, bool(report["problems"])) == ((0, False) if report["valid"] else (1, True))


def test_the_example_is_fully_granted():
    result = tagwarden("plugin", "check", "--strict", EXAMPLES / "fleet" / "plugins")
    assert result.code == 0
    assert "api.bank.example:443" in result.out


def test_strict_fails_on_a_pending_request():
    assert tagwarden("plugin", "check", "--strict", "-", stdin=as_yaml(plugin())).code == 1


def test_a_problem_names_the_file_and_line_of_the_grant(tmp_path):
    (tmp_path / "plugin.yaml").write_bytes(as_yaml(plugin()))
    (tmp_path / "grant.yaml").write_bytes(as_yaml(grant(asking("ok.example", "*.example"))))
    [problem] = tagwarden("plugin", "check", tmp_path, "-o", "json").json[0]["problems"]
    assert (problem["path"], problem["reason"], problem["line"]) == ("spec.egress[1]", "InvalidGrant", 14)
    assert problem["file"].endswith("grant.yaml")


def test_a_grant_in_another_namespace_approves_nothing():
    assert check(plugin(), grant(namespace="other"))[1]["effective"] == {}


def test_two_grants_of_one_name_are_a_problem():
    assert [p["reason"] for p in check(plugin(), grant(), grant({}))[1]["problems"]] == ["Duplicate"]


def test_files_without_a_plugin_do_not_pass():
    assert tagwarden("plugin", "check", "-", stdin=as_yaml(grant())).code == 2


def test_the_newer_schema_asks_through_roles_config_and_flags():
    service = {"namespace": "money", "service": "ledger", "port": 3333}
    manifest = {
        "capabilities": ["view", "model-provider"],
        "secrets": [{"role": "flex-token", "mountPath": "/etc/flex", "optional": True}],
        "egressFromConfig": ["url", "unset"],
        "browserPath": "/charts",
        "clusterService": {"description": "A ledger"},
        "marketData": True,
        "bondTerms": False,
        "institutions": ["tide"],
    }
    _, report = check(
        plugin(manifest, config={"url": "https://API.tide.example:8443/v1"}, clusterService=service)
    )
    assert report["pendingApproval"] == {
        "capabilities": ["model-provider", "view"],
        "egress": ["api.tide.example:8443"],
        "secrets": ["feed--flex-token"],
        "browserPaths": ["/charts"],
        "clusterServices": [service],
        "institutions": ["tide"],
        "marketData": True,
    }


@pytest.mark.parametrize(
    ("resource", "path"),
    [
        (plugin(image=IMAGE.replace("@", ":1.0@")), "spec.image"),
        (plugin(name="ab--c"), "metadata.name"),
        (plugin(asking("a.example\n")), "spec.manifest.egress[0]"),
        (plugin(asking("a.example:４４３")), "spec.manifest.egress[0]"),
        (plugin(asking(egress="a.example")), "spec.manifest.egress"),
        (plugin(asking(marketData="yes")), "spec.manifest.marketData"),
        (plugin(asking(browserPath="/x")), "spec.manifest.browserPath"),
        (plugin(asking(clusterService={})), "spec.clusterService"),
        (
            plugin(asking(egressFromConfig=["u"]), config={"u": "http://me:hunter2@a.example"}),
            "spec.config.u",
        ),
        (plugin(config=["hunter2"]), "spec.config"),
    ],
)
def test_a_bad_value_is_named_by_its_path(resource, path):
    code, report = check(resource)
    assert (code, [problem["path"] for problem in report["problems"]]) == (1, [path])
    assert "hunter2" not in json.dumps(report)


def test_an_unknown_field_needs_a_person():
    secrets = [{"name": "token", "mountPath": "/etc/token", "writable": True}]
    code, report = check(
        plugin(asking(gpu=True, secrets=secrets)), grant(asking(secrets=["token"], root=True))
    )
    assert code == 1
    assert report["unknown"] == ["spec.manifest.gpu", "spec.manifest.secrets[0].writable", "grant.root"]


def test_beside_an_unknown_field_a_config_change_counts_as_gained():
    def gained(manifest):
        old, new = (resource_permissions(plugin(manifest, config={"url": url})) for url in "ab")
        return [permission.kind for permission in diff_permissions(old, new).gained]

    assert (gained(asking()), gained(asking(gpu=1))) == ([], ["unknown"])


DRAFT_7 = "http://json-schema.org/draft-07/schema#"
SLOW = "^(a+)+$"


@pytest.mark.parametrize(
    ("schema", "config", "valid"),
    [
        ({"properties": {"a": {"pattern": r"^\d$"}}}, {"a": "٣"}, False),
        ({"properties": {"a": {"pattern": "^x$"}}}, {"a": "x\n"}, False),
        ({"properties": {"a": {"pattern": r"^\pL+$"}}}, {"a": "żółw"}, True),
        ({"properties": {"a": {"pattern": "(?=x)"}}}, {}, False),
        ({"properties": {"a": {"$ref": "https://elsewhere.example/s"}}}, {}, False),
        ({"properties": {"a": {"format": "date-time"}}}, {"a": "soon"}, True),
        ({"$schema": DRAFT_7, "properties": {"a": {"format": "date-time"}}}, {"a": "soon"}, False),
        ({"$schema": "https://elsewhere.example/draft"}, {}, False),
        ({"type": "thing"}, {}, False),
        ({"$ref": "#"}, {}, False),
        ({"x": {"type": 3}, "$ref": "#/x"}, {}, False),
        (
            {"patternProperties": {"^x-": {"type": "string"}}, "additionalProperties": False},
            {"x-a": "1"},
            True,
        ),
        ({"patternProperties": {"^x-": {"type": "string"}}}, {"x-a": 1}, False),
        ({"patternProperties": {SLOW: True}, "unevaluatedProperties": False}, {"a" * 60 + "!": 1}, False),
        ({"properties": {"a": {"$schema": DRAFT_7, "pattern": SLOW}}}, {"a": "a" * 60 + "!"}, False),
    ],
)
def test_config_is_judged_as_the_operator_judges_it(schema, config, valid):
    assert {problem["reason"] for problem in config_problems(schema, config)} == (
        set() if valid else {"InvalidConfig"}
    )


def test_a_schema_that_multiplies_its_work_is_refused():
    layers = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    [problem] = config_problems({"$defs": {**layers, "d40": {}}, "$ref": "#/$defs/d0"}, {})
    assert "steps" in problem["message"]


def test_a_config_problem_does_not_repeat_the_value():
    [problem] = config_problems({"properties": {"key": {"maxLength": 3}}}, {"key": "hunter2"})
    assert (problem["path"], problem["message"]) == ("spec.config.key", "does not satisfy maxLength: 3")


def test_a_repeated_key_cannot_hide_a_request():
    text = as_yaml(plugin(asking("a.example"))).replace(
        b'"egress"', b'"egress": ["hidden.example"], "egress"'
    )
    result = tagwarden("plugin", "check", "-", stdin=text)
    assert (result.code, "egress" in result.err) == (2, True)
