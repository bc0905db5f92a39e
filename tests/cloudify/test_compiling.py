from pathlib import Path

import pytest

from tagwarden import cloudify
from tagwarden.pipeline.formats.cloudify.views import service_template
from tests.support.blueprints import compile_text, contained_in, reasons, write

SHOWCASE = Path(__file__).parent / "showcase" / "blueprint.yaml"


@pytest.fixture(scope="module")
def showcase():
    return cloudify.compile(SHOWCASE).require()


def test_data_typed_values_merge_through_every_level_of_defaults(showcase):
    assert showcase.nodes["shop"].properties["endpoint"] == {
        "host": "shop.example",
        "port": {"get_input": "port"},
        "tls": {"enabled": True, "ciphers": ["strong"]},
    }


def test_a_template_extends_replaces_and_switches_off_its_types_operations(showcase):
    operations = {name.split(".")[-1]: each for name, each in showcase.nodes["shop"].operations.items()}

    assert list(operations) == ["create", "configure", "start"]
    assert operations["create"].inputs == {"mode": "fast", "owner": {"get_attribute": ["SELF", "pid"]}}
    assert (operations["create"].max_retries, operations["create"].timeout) == (2, 30)
    assert (operations["start"].plugin, operations["start"].executor) == ("script", "auto")
    assert operations["start"].inputs == {"script_path": "scripts/start.sh"}


def test_a_namespace_prefixes_names_and_the_references_to_them(showcase):
    volume = showcase.nodes["store--volume"]

    assert volume.type_hierarchy == ("cloudify.nodes.Root", "store--Volume")
    assert volume.properties == {
        "quota": {"gigabytes": {"get_input": "store--size"}},
        "label": {"get_property": ["store--pool", "quota", "gigabytes"]},
    }
    assert showcase.workflows["store--snapshot"].plugin == "store--disks"
    assert showcase.plugins["store--disks"]["properties"]["zone"]["value"] == "north"


def test_the_service_template_has_scaling_hosts_and_plugins_to_install(showcase):
    template = service_template(showcase)

    assert template["nodes"]["shop"]["host"] == "vm"
    assert template["nodes"]["shop"]["scaling"]["default_instances"] == 3
    assert template["nodes"]["vm"]["plugins"] == ["agent", "tool"]
    assert template["scaling_groups"]["web"]["members"] == ["vm"]
    assert template["groups"]["web"]["policies"]["alive"]["properties"] == {"every": 10}
    assert template["plugins_to_install"] == {
        "manager": ["store--disks", "tool"],
        "hosts": ["agent", "script"],
        "workflows": ["script", "store--disks", "tool"],
    }


def test_problems_of_every_phase_are_reported_together_in_order(tmp_path):
    result = compile_text(
        tmp_path,
        """\
node_templates:
  a:
    type: ghost
  b:
    type: cloudify.nodes.Compute
    propertis: {}
    properties: {ip: {get_input: absent}, port: 1}
    relationships:
      - {type: cloudify.relationships.depends_on, target: c}
outputs:
  bare: {}
""",
    )

    assert [(p.line, p.column, p.reason) for p in result.problems] == [
        (5, 5, "unknown-type"),
        (8, 5, "malformed"),
        (9, 23, "unknown-reference"),
        (9, 43, "undeclared"),
        (11, 51, "unknown-target"),
        (13, 3, "malformed"),
    ]


def test_one_mistake_in_a_type_is_not_reported_again_at_each_template(tmp_path):
    text = """\
node_types:
  App: {derived_from: Ghost, properties: {port: {type: integer, default: eighty}}}
node_templates:
  a: {type: App, properties: {inherited: 1}}
  b: {type: App}
"""
    assert reasons(compile_text(tmp_path, text)) == ["unknown-type", "wrong-type"]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("description: caf\u00e9", 108),
        ("data_types: {A: {properties: {next: {type: A, required: false}}}}", 100),
        ("data_types: {A: {derived_from: string}}", 103),
        ("node_types: {A: null}", 1),
        ("node_types: {A: {properties: {on: {}}}}", 1),
        ("inputs: {a: {hidden: true}}", 215),
        ("inputs: {a: {type: string, display: {rows: 2}}}", 216),
        ("inputs: {a: {type: list, item_type: Thing}}", 217),
        ("inputs: {a: {type: dict, item_type: string}}", 218),
        ("inputs: {a: {constraints: [{in_range: 3}]}}", 212),
        ("inputs: {a: {default: {get_secret: s}, constraints: [{length: 3}]}}", 213),
        ("plugins: {a: {executor: host_agent, package_name: a, package_version: 1.5}}", 1),
        ("workflows: {a: {mapping: 'https://x.example/a.py', parameters: {script_path: {}}}}", 60),
        ("plugins: {script.a: {executor: host_agent, install: false}}\nworkflows: {a: script.a.b}", 91),
        ("relationships: {unused: {source_interfaces: {i: {op: ghost.task}}}}", 19),
        ("policies: {a: {type: cloudify.policies.scaling, targets: []}}", 206),
        ("labels: {a: {values: [{get_attribute: [a, b]}]}}", 1),
        ("deployment_settings: {default_schedules: {a: {workflow: w, since: soon}}}", 1),
    ],
)
def test_faults_have_the_code_that_a_manager_gives(tmp_path, text, code):
    assert code in [problem.code for problem in compile_text(tmp_path, text).problems]


@pytest.mark.parametrize(
    ("groups", "codes"),
    [
        ({"g": ["vm1", "vm2"]}, []),
        ({"g": ["app1", "vm1", "app2", "vm2"]}, []),
        ({"g": ["app1", "vm2"]}, [202]),
        ({"g": ["vm1"], "h": ["vm1"]}, [201]),
        ({"g": ["h"], "h": ["g"]}, [200]),
    ],
)
def test_scaling_groups_must_be_able_to_scale(tmp_path, groups, codes):
    text = f"""\
node_templates:
  vm1: &vm {{type: cloudify.nodes.Compute}}
  vm2: *vm
  app1: {contained_in("vm1")}
  app2: {contained_in("vm2")}
groups: { ({name: {"members": members} for name, members in groups.items()}) }
policies: {{scale: {{type: cloudify.policies.scaling, targets: {list(groups)}}}}}
"""
    assert [problem.code for problem in compile_text(tmp_path, text).problems] == codes


@pytest.mark.parametrize(
    ("minor", "text"),
    [
        (1, "outputs: {a: {value: {concat: [a]}}}"),
        (2, "data_types: {}"),
        (3, "resource_tags: {a: b}"),
        (4, "inputs: {a: {type: node_id}}"),
        (5, "inputs: {a: {type: operation_name}}"),
    ],
)
def test_a_feature_needs_the_version_that_introduced_it(tmp_path, minor, text):
    assert compile_text(tmp_path, text, version=f"1_{minor}").valid
    assert reasons(compile_text(tmp_path, text, version=f"1_{minor - 1}")) == ["version-too-old"]


def test_merge_keys_repeat_and_a_duplicate_key_only_warns(tmp_path):
    text = """\
dsl_definitions: [&a {x: a, y: a, z: a}, &b {y: b, z: b}]
outputs:
  merged: {value: {<<: *a, <<: *b, z: first, z: own}}
"""
    result = compile_text(tmp_path, text)

    assert result.require().outputs["merged"]["value"] == {"x": "a", "y": "b", "z": "own"}
    assert [(warning.reason, warning.line) for warning in result.warnings] == [("duplicate-key", 5)]


def test_a_wrong_call_where_a_manager_does_not_look_only_warns(tmp_path):
    result = compile_text(tmp_path, "inputs: {a: {default: {get_input: ghost}}}")

    assert result.valid
    assert [warning.path for warning in result.warnings] == ["inputs.a.default.get_input"]


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path, showcase):
    files = [path for path in SHOWCASE.parent.rglob("*") if path.is_file()]
    saved = {
        str(p.relative_to(SHOWCASE.parent)): b"\xef\xbb\xbf" + p.read_bytes().replace(b"\n", b"\r\n")
        for p in files
    }
    write(tmp_path, saved)

    assert service_template(cloudify.compile(tmp_path / "blueprint.yaml").require()) == service_template(
        showcase
    )


UPLOADS = """\
upload_resources:
  plugin_resources: [https://plugins.example/tool.wgn]
  dsl_resources: [{source_path: https://types.example/types.yaml, destination_path: /spec/types.yaml}]
  parameters: {fetch_timeout: 20}
"""


def test_upload_resources_is_kept_with_a_warning_and_never_fetched(tmp_path, serve):
    server = serve()
    result = compile_text(tmp_path, UPLOADS.replace("https://plugins.example", server.url))

    assert result.require().upload_resources["plugin_resources"] == [f"{server.url}/tool.wgn"]
    assert "Cloudify 7 refuses" in result.warnings[0].message
    assert server.requests == []


def test_upload_resources_is_a_critical_install(tmp_path):
    held = cloudify.permissions(compile_text(tmp_path, UPLOADS).require())

    assert [each.value for each in held if each.risk == "critical"] == [
        "upload file https://types.example/types.yaml to /spec/types.yaml",
        "upload plugin https://plugins.example/tool.wgn",
    ]


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("{plugin_resources: one.wgn}", "plugin_resources"),
        ("{plugin_resources: [7]}", "plugin_resources[0]"),
        ("{dsl_resources: [{source_path: a}]}", "dsl_resources[0].destination_path"),
        ("{parameters: {fetch_timeout: soon}}", "parameters.fetch_timeout"),
        ("{parameters: {retries: 3}}", "parameters.retries"),
    ],
)
def test_the_shape_of_upload_resources_is_checked(tmp_path, body, path):
    (problem,) = compile_text(tmp_path, f"upload_resources: {body}").problems

    assert (problem.path, problem.code) == (f"upload_resources.{path}", 1)


def test_the_singular_capability_section_is_read_with_a_warning(tmp_path):
    result = compile_text(tmp_path, "capability: {port: {value: 80}}")

    assert result.require().capabilities == {"port": {"value": 80}}
    assert len(result.warnings) == 1
