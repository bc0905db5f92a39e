import pytest

from tests.support.blueprints import BASE_TYPES, compile_text, reasons, write

VERSIONS = ["1.0", "1.9.0", "1.10.0", "2.0.0", "3.0.0rc1"]


def plugin(version, **fields):
    return {
        "plugins": {
            "tool": {"executor": "host_agent", "package_name": "t", "package_version": version, **fields}
        }
    }


@pytest.fixture
def catalog(tmp_path):
    index = {
        "imports": {"blueprint:db": "db/blueprint.yaml"},
        "plugins": {"t": {version: f"{version}/plugin.yaml" for version in VERSIONS}},
    }
    database = {
        "node_templates": {"db": {"type": "cloudify.nodes.Root", "interfaces": {"i": {"op": "db.sh"}}}}
    }
    files = {f"{version}/plugin.yaml": plugin(version) for version in VERSIONS}
    files["2.0.0/plugin.yaml"] = plugin("2.0.0", distribution="centos")
    files["2.0.0/plugin_1_4.yaml"] = plugin("2.0.0 for 1_4")
    write(tmp_path / "catalog", {"catalog.json": index, "db/blueprint.yaml": database, **files})
    return tmp_path / "catalog"


@pytest.mark.parametrize(
    ("query", "selected"),
    [
        ("", "2.0.0"),
        ("?version=1.0", "1.0"),
        ("?version= <2", "1.10.0"),
        ("?version=>=1.0,<1.10", "1.9.0"),
        ("?version=>1&version=!=2.0.0,<3", "1.10.0"),
        ("?version===1.*", "1.10.0"),
        ("?version=3.0.0rc1", "3.0.0rc1"),
        ("?distribution=ubuntu", "1.10.0"),
    ],
)
def test_a_plugin_import_selects_the_highest_match(tmp_path, catalog, query, selected):
    result = compile_text(tmp_path / "package", "", imports=[f"plugin:t{query}"], catalog=catalog)

    assert result.require().plugins["tool"]["package_version"] == selected


@pytest.mark.parametrize("query", ["?version=1.0.0", "?version=>1,,<2", "?version=>>1", "?colour=red"])
def test_a_plugin_import_that_fits_nothing_is_not_found(tmp_path, catalog, query):
    result = compile_text(tmp_path / "package", "", imports=[f"plugin:t{query}"], catalog=catalog)

    assert reasons(result) == ["import-not-found"]


def test_the_dialect_file_of_the_blueprints_version_is_preferred(tmp_path, catalog):
    result = compile_text(tmp_path / "package", "", version="1_4", imports=["plugin:t"], catalog=catalog)

    assert result.require().plugins["tool"]["package_version"] == "2.0.0 for 1_4"


def test_an_imported_blueprint_needs_a_namespace_and_keeps_its_scripts(tmp_path, catalog):
    def importing(text):
        return compile_text(tmp_path / "package", "", imports=[text], catalog=catalog)

    assert importing("ns--blueprint:db").require().nodes["ns--db"].operations["i.op"].plugin == "script"
    assert reasons(importing("blueprint:db")) == ["namespace-missing"]


@pytest.mark.parametrize("way", ["../outside.yaml", "{outside}", "file:{outside}", "link.yaml"])
def test_an_import_cannot_leave_the_package(tmp_path, way):
    write(tmp_path, {"outside.yaml": {}, "package/other.yaml": {}})
    (tmp_path / "package/link.yaml").symlink_to(tmp_path / "outside.yaml")

    result = compile_text(tmp_path / "package", "", imports=[way.format(outside=tmp_path / "outside.yaml")])

    assert reasons(result) == ["import-not-found"]


def test_root_widens_the_package(tmp_path):
    write(tmp_path, {"shared.yaml": {"inputs": {"shared": None}}})

    result = compile_text(tmp_path / "package", "", imports=["../shared.yaml"], root=tmp_path)

    assert list(result.require().inputs) == ["shared"]


def test_a_catalog_entry_cannot_leave_the_catalog(tmp_path):
    write(tmp_path, {"outside.yaml": {}, "catalog/catalog.json": {"imports": {"a.yaml": "../outside.yaml"}}})

    result = compile_text(tmp_path / "package", "", imports=["a.yaml"], catalog=tmp_path / "catalog")

    assert reasons(result) == ["import-not-found"]


def test_a_url_is_not_fetched_and_the_message_says_how_to_vendor_it(tmp_path, serve):
    server = serve()

    (problem,) = compile_text(
        tmp_path, "node_templates: {a: {type: FromTheUrl}}", imports=[f"{server.url}/t.yaml"]
    ).problems

    assert "tagwarden blueprint vendor" in problem.message
    assert server.requests == []


def test_cycles_and_diamonds_are_harmless(tmp_path):
    files = {
        "a.yaml": {"imports": ["sub/b.yaml", "blueprint.yaml"], "inputs": {"a": None}},
        "sub/b.yaml": {"imports": ["../a.yaml", "../types.yaml"], "inputs": {"b": None}},
    }

    assert list(compile_text(tmp_path, "", files, imports=["a.yaml", "sub/b.yaml"]).require().inputs) == [
        "a",
        "b",
    ]


def test_a_name_defined_twice_points_at_both_files(tmp_path):
    result = compile_text(
        tmp_path, "inputs: {port: {}}", {"a.yaml": "\ninputs: {port: {}}"}, imports=["a.yaml"]
    )

    (problem,) = result.problems
    assert (problem.file, problem.line) == (str(tmp_path / "a.yaml"), 2)
    assert problem.message.endswith("blueprint.yaml:3")


def test_one_file_adds_relationships_to_the_template_of_another(tmp_path):
    text = """\
node_templates:
  db: {type: cloudify.nodes.Root}
  ns--app: {relationships: [{type: cloudify.relationships.depends_on, target: db}]}
"""
    other = """\
node_templates:
  vm: {type: cloudify.nodes.Compute}
  app: {type: cloudify.nodes.Root, relationships: [{type: cloudify.relationships.contained_in, target: vm}]}
"""
    app = compile_text(tmp_path, text, {"a.yaml": other}, imports=["ns--a.yaml"]).require().nodes["ns--app"]

    assert [each.target for each in app.relationships] == ["db", "ns--vm"]


@pytest.mark.parametrize(
    ("imports", "other", "reason"),
    [
        (["ns--a.yaml"], BASE_TYPES, "namespace-refused"),
        (["a--b--a.yaml"], "", "bad-namespace"),
        (["a.yaml", "a.yaml"], "", "import-repeated"),
        (["a.yaml"], "tosca_definitions_version: cloudify_dsl_1_3", "import-too-new"),
        (["a.yaml"], "inputs: {b: {}}", "section-repeated"),
        (["a.yaml"], "a: [", "syntax"),
    ],
)
def test_a_wrong_import_is_one_problem(tmp_path, imports, other, reason):
    result = compile_text(tmp_path, "inputs: {a: {}}", {"a.yaml": other}, version="1_2", imports=imports)

    assert reasons(result) == [reason]


def test_a_changed_file_is_never_answered_from_the_cache(tmp_path):
    for name in ("first", "other"):
        result = compile_text(tmp_path, "", {"a.yaml": {"inputs": {name: None}}}, imports=["a.yaml"])
        assert list(result.require().inputs) == [name]
