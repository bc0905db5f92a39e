import copy

import pytest
import yaml

from tagwarden.pipeline.cue import program
from tagwarden.pipeline.cue.data import render
from tagwarden.pipeline.documents.reader import read_documents
from tagwarden.pipeline.domain.errors import InvalidInput
from tagwarden.pipeline.formats.timoni.modules.importer import vendor_crds
from tagwarden.pipeline.kube.admission.validator import CrdValidator
from tests.support.cli import tagwarden
from tests.support.modules import NAME, NAMESPACE, cue, module_files, write_module
from tests.support.paths import CASES, CORPUS, needs_corpus

CRD = yaml.safe_load("""
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.org, labels: {a: b}}
spec:
  group: example.org
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: false
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        description: "A widget.\\n} Still a comment."
        properties:
          status: {type: object, properties: {ready: {type: boolean}}}
          spec:
            type: object
            required: [size]
            x-kubernetes-validations: [{rule: self.size != 7, message: seven is taken}]
            properties:
              size: {type: integer, format: int32, minimum: -1, maximum: 10, exclusiveMaximum: true}
              description: {type: string, description: Prose., maxLength: 5, default: none}
              string: {type: string, enum: [a, b]}
              list: {type: array, maxItems: 1, items: {type: string, pattern: '^\\w+$'}}
              port: {x-kubernetes-int-or-string: true, nullable: true}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true, default: {title: kept}}
              limits:
                type: object
                additionalProperties: {type: number}
                x-kubernetes-preserve-unknown-fields: false
""")
WIDGET = """package main
import "example.com/tiny/templates"
_widget: templates.#Widget
"""
TEMPLATES = """package templates
import (
	// The generated package.
	widget "example.org/widget/v1"
)
#Widget: widget.#Widget
"""


def vendor(folder, *documents):
    return tagwarden("module", "vendor-crd", folder, "-f", "-", stdin=yaml.safe_dump_all(documents).encode())


@pytest.fixture
def module(modules, tmp_path):
    widget = cue(
        f"_widget & {{metadata: {{name: {NAME.text}, namespace: {NAMESPACE.text}}}, spec: values.spec}}"
    )
    files = {"widget.cue": WIDGET, "templates/widget.cue": TEMPLATES}
    folder = write_module(tmp_path / "m", [widget], config="spec: {...}", files=files)
    unused = copy.deepcopy(CRD)
    unused["spec"]["names"]["singular"] = "unused"
    assert (
        vendor(folder, {"kind": "Namespace"}, CRD, unused).out
        == "example.org/widget/v1\nexample.org/unused/v1\n"
    )
    return modules.local(folder)


def test_a_module_that_imports_a_vendored_crd_builds_and_feeds_the_validator(modules, module):
    spec = {"size": 7, "string": "a", "list": ["x"], "port": None, "free": {"any": 1}, "limits": {"a": 0.5}}
    [widget] = modules.build(module, "a", "b", [{"spec": spec}]).objects
    assert (widget["apiVersion"], widget["kind"], widget["spec"]) == ("example.org/v1", "Widget", spec)
    validator = CrdValidator()
    validator.add_crds(modules.vendored_crds(module))
    [problem] = validator.validate(widget)
    assert "seven is taken" in problem.message


@pytest.mark.parametrize(
    "wrong",
    [
        {"colour": "red"},
        {"size": 10},
        {"string": "c"},
        {"list": ["a b"]},
        {"description": "too long"},
        {"limits": {"a": "x"}},
    ],
)
def test_a_wrong_field_does_not_build(modules, module, wrong):
    with pytest.raises(InvalidInput, match=rf"spec\.{next(iter(wrong))}"):
        modules.build(module, "a", "b", [{"spec": {"size": 1} | wrong}])


def test_only_imported_crds_are_read_and_they_have_lost_only_prose(modules, module):
    [crd] = modules.vendored_crds(module)
    [version] = crd["spec"]["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    spec = schema["properties"]["spec"]["properties"]
    assert (crd["metadata"], version["storage"]) == ({"name": "widgets.example.org"}, True)
    assert version["subresources"] == {"status": {}} and "status" in schema["properties"]
    assert spec["description"] == {"type": "string", "maxLength": 5, "default": "none"}
    assert spec["free"]["default"] == {"title": "kept"}
    assert spec["limits"].keys() == {"type", "additionalProperties"}


def test_a_crd_field_that_holds_something_else_is_ignored(modules, tiny):
    files = {
        "use.cue": 'package main\nimport "example.org/a"\nimport "example.org/b"\n_x: [a.x, b.x]',
        "cue.mod/pkg/example.org/a/a.cue": "package a\nx: 1\n_crd: kind: string",
        "cue.mod/usr/example.org/b/b.cue": f"package b\nx: 1\n_crd: {render(CRD)}",
    }
    assert [crd["kind"] for crd in modules.vendored_crds(tiny(files=files))] == ["CustomResourceDefinition"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda spec: spec.update(group="../../x"), "spec.group"),
        (lambda spec: spec.pop("versions"), "'versions' is a required"),
        (lambda spec: spec["versions"][0].pop("schema"), "'schema' is a required"),
        (
            lambda spec: spec["versions"][0]["schema"]["openAPIV3Schema"].update(patternProperties={}),
            "structural",
        ),
    ],
)
def test_a_crd_that_cannot_be_imported_is_refused_and_nothing_is_written(tmp_path, change, message):
    crd = copy.deepcopy(CRD)
    change(crd["spec"])
    result = vendor(write_module(tmp_path / "m"), CRD, crd)
    assert (result.code, message in result.err, "<stdin>:" in result.err) == (2, True, True)
    assert not (tmp_path / "m/cue.mod/gen").exists()


def compiles(folder, files):
    (folder / "cue.mod").mkdir()
    (folder / "cue.mod/module.cue").write_bytes(module_files()["cue.mod/module.cue"])
    packages = vendor_crds(folder, [document for file in files for document in read_documents(file)])
    return len(packages) > 1 and program.run(["vet", "-c=false", *packages], folder).stderr == ""


def test_the_crds_of_the_validators_cases_become_valid_cue(tmp_path):
    assert compiles(tmp_path, [CASES / "custom-resources" / "crds.yaml"])


@needs_corpus
def test_public_crds_become_valid_cue(tmp_path):
    assert compiles(tmp_path, sorted((CORPUS / "custom-resources" / "crds").rglob("*.yaml")))
