import json

import pytest

from tests.support.blueprints import BASE_TYPES, BLUEPRINT, write
from tests.support.cli import tagwarden
from tests.support.http import Response
from tests.support.paths import CASES, EXAMPLES

EXAMPLE = (EXAMPLES / "fleet" / BLUEPRINT, "--catalog", EXAMPLES / "fleet/catalog")
VERSION = "tosca_definitions_version: cloudify_dsl_1_3\n"


def test_compile_shows_nodes_outputs_and_permissions():
    result = tagwarden("blueprint", "compile", *EXAMPLE, "--input", "port=9000")

    assert result.code == 0
    assert "http://192.0.2.10:9000" in result.out
    assert "inventory.service.configure on a host" in result.out


def test_without_inputs_calls_are_kept():
    found = tagwarden("blueprint", "compile", *EXAMPLE, "-o", "json").json

    assert found["nodes"]["service"]["properties"] == {"port": {"get_input": "port"}}
    assert (found["inputs"], found["secrets"]) == (["address", "port"], ["inventory_db_password"])


def test_an_inputs_type_decides_how_its_text_is_read(tmp_path):
    write(tmp_path, {"inputs.yaml": {"address": "from the file", "port": 2000}})

    result = tagwarden(
        "blueprint",
        "compile",
        *EXAMPLE,
        "--inputs",
        tmp_path / "inputs.yaml",
        "-i",
        "address=1.10",
        "-o",
        "json",
    )

    assert result.json["template"]["outputs"]["endpoint"]["value"] == "http://1.10:2000"


def test_an_invalid_blueprint_on_standard_input_exits_1_with_places():
    text = (CASES / "invalid-blueprints/unknown-node-type.yaml").read_bytes()

    result = tagwarden("blueprint", "compile", "-", "-o", "json", stdin=text)

    (problem,) = result.json["problems"]
    assert (result.code, result.json["valid"]) == (1, False)
    assert [problem[key] for key in ("file", "line", "column", "path", "code")] == [
        "<stdin>",
        6,
        5,
        "node_templates.a.type",
        7,
    ]


@pytest.mark.parametrize(
    "arguments", [["absent.yaml"], [EXAMPLE[0], "--catalog", "absent"], [*EXAMPLE, "-i", "port"]]
)
def test_what_cannot_be_read_exits_2(arguments):
    result = tagwarden("blueprint", "compile", *arguments)

    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("error: ")


def test_graph_nests_containers_and_draws_other_relationships():
    assert tagwarden("blueprint", "graph", *EXAMPLE).out.splitlines() == [
        "flowchart TD",
        '  subgraph n0["vm: cloudify.nodes.Compute"]',
        '    n1["database<br>inventory.nodes.Database"]',
        '    n2["service<br>inventory.nodes.Service"]',
        "  end",
        '  n2 -->|"connected_to"| n1',
    ]


def test_a_nodes_name_stays_text_in_the_graph():
    text = VERSION + "node_types: {T: {}}\nnode_templates: {'a\"]<b>': {type: T}}"

    assert 'n0["a#34;#93;#60;b#62;<br>T"]' in tagwarden("blueprint", "graph", "-", stdin=text.encode()).out


def test_vendor_fetches_imports_and_theirs_once_and_the_blueprint_then_compiles(tmp_path, serve):
    files = {
        "/spec/plugin.yaml": Response(body="imports: [base/types.yaml]"),
        "/spec/base/types.yaml": Response(302, headers={"Location": "/moved.yaml"}),
        "/moved.yaml": Response(body=BASE_TYPES),
    }
    server = serve(lambda request: files[request.path])
    text = (
        f"imports: [{server.url}/spec/plugin.yaml]\nnode_templates: {{vm: {{type: cloudify.nodes.Compute}}}}"
    )
    write(tmp_path, {"blueprint.yaml": VERSION + text})
    arguments = (tmp_path / "blueprint.yaml", "--catalog", tmp_path / "catalog", "-o", "json")

    first, second = (tagwarden("blueprint", "vendor", *arguments) for _ in range(2))

    assert (len(first.json["fetched"]), second.json["fetched"]) == (2, [])
    assert tagwarden("blueprint", "compile", *arguments).json["valid"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Response(404), "404"),
        (Response(body="<html>Sign in</html>"), "expected a map"),
        (Response(body=b"#" * (5 << 20)), "larger than 4 MiB"),
    ],
)
def test_vendor_keeps_the_catalog_and_what_it_could_fetch_when_one_import_fails(
    tmp_path, serve, answer, said
):
    server = serve(lambda request: answer if request.path == "/bad.yaml" else Response(body="inputs: {}"))
    text = f"imports: [{server.url}/bad.yaml, {server.url}/good.yaml]"
    write(
        tmp_path,
        {"blueprint.yaml": VERSION + text, "catalog/catalog.json": {"imports": {"kept.yaml": "k.yaml"}}},
    )

    result = tagwarden("blueprint", "vendor", tmp_path / "blueprint.yaml", "--catalog", tmp_path / "catalog")

    index = json.loads((tmp_path / "catalog/catalog.json").read_text())
    assert (result.code, list(index["imports"])) == (2, ["kept.yaml", f"{server.url}/good.yaml"])
    assert said in result.err


def test_push_plugin_tags_it_with_its_package_version(registry):
    folder = EXAMPLES / "blueprint-plugins/inventory-plugin/1.1.0"

    result = tagwarden(
        "blueprint", "push-plugin", folder, f"oci://{registry.host}/plugins/by-command", "-o", "json"
    )

    assert (result.code, result.json["tag"]) == (0, "1.1.0")


def test_unquoted_base_60_is_a_number_in_a_blueprint_and_in_piped_inputs(tmp_path):
    def outputs(written):
        text = f"{VERSION}inputs: {{at: {{}}}}\noutputs: {{all: {{value: [{written}, {{get_input: at}}]}}}}\n"
        (tmp_path / "b.yaml").write_text(text)
        command = ("blueprint", "compile", tmp_path / "b.yaml", "--inputs", "-", "-o", "json")
        return tagwarden(*command, stdin=b"at: 1:00").json

    assert outputs('12:30, "12:30"')["template"]["outputs"]["all"]["value"] == [750, "12:30", 60]
    assert "too long" in outputs("1" + ":1" * 500)["problems"][0]["message"]
