"""The same objects go to a real API server and to the validator."""

from collections import Counter
from itertools import product
from pathlib import Path

from tagwarden.pipeline.documents.reader import read_documents
from tagwarden.pipeline.kube.admission.validator import CrdValidator
from tests.admission.builders import crd, our_errors, resource, ruled, server_errors, unique_kind
from tests.support.waiting import wait_until

PROBES = read_documents(Path(__file__).with_name("probes.yaml"))[0].value


def numbered(items):
    return {f"p{at}": item for at, item in enumerate(items)}


def install(kube, spec, kind=None, **version):
    kind = kind or unique_kind()
    definition, validator = crd(spec, kind=kind, **version), CrdValidator()
    kube.install_crd(definition)
    validator.add_crd(definition)
    return kind, validator


def disagreement(kube, validator, item, old=None, *, parts=2):
    """The errors that only we give, and those that only the server gives."""
    ours = Counter(error[:parts] for error in our_errors(validator, item, old))
    theirs = Counter(error[:parts] for error in server_errors(kube, item, "PUT" if old else "POST"))
    return None if ours == theirs else (sorted(ours - theirs), sorted(theirs - ours))


def each_with_each(kube, schemas, values, **options):
    spec = numbered(schemas)
    kind, validator = install(kube, spec)
    items = [(value, resource(dict.fromkeys(spec, value), kind=kind)) for value in values]
    return [
        (value, found) for value, item in items if (found := disagreement(kube, validator, item, **options))
    ]


def test_expressions_have_the_values_that_the_server_gives_them(kube):
    # The message carries the value out; an expression that fails falls back to `message`.
    schemas = [
        ruled("string", "false", message="fails", messageExpression=f"'%s'.format([dyn([{expression}])])")
        | {"maxLength": 100}
        for expression in PROBES["expressions"]
    ]
    assert each_with_each(kube, schemas, PROBES["texts"], parts=3) == []


def test_formats_accept_what_the_server_accepts(kube):
    schemas = [{"type": "string", "format": name} for name in PROBES["formats"]]
    assert each_with_each(kube, schemas, PROBES["texts"]) == []


def test_schemas_give_the_servers_errors_for_any_value(kube):
    schemas = PROBES["schemas"]
    # An undecodable resource hides every other error, and a wrong type stops every rule.
    alone = [each for each in schemas if "validations" in str(each) or "embedded" in str(each)]
    groups = [[each for each in schemas if each not in alone], *([each] for each in alone)]
    kind, validator = install(kube, spec := numbered(schemas))
    found = [
        (value, difference)
        for group, value in product(groups, PROBES["values"])
        for item in [resource({name: value for name in spec if spec[name] in group}, kind=kind)]
        if (difference := disagreement(kube, validator, item))
    ]
    assert found == []


def test_metadata_is_judged_as_the_server_judges_it(kube):
    kind, validator = install(kube, {})
    items = [resource(kind=kind, **metadata) for metadata in PROBES["metadata"]]
    assert [
        (item["metadata"], found) for item in items if (found := disagreement(kube, validator, item))
    ] == []


def test_the_scale_subresource_bounds_replicas(kube):
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    kind, validator = install(kube, {"replicas": {"type": "integer"}}, subresources={"scale": scale})
    items = [resource({"replicas": replicas}, kind=kind) for replicas in (None, 0, -1, 2**31, "1")]
    assert [found for item in items if (found := disagreement(kube, validator, item))] == []
    assert validator.validate(items[2])


def test_updates_are_ratcheted_and_paired_as_the_server_does(kube):
    updates = numbered(PROBES["updates"])
    kind, _ = install(kube, {name: {"x-kubernetes-preserve-unknown-fields": True} for name in updates})
    stored = [
        (name, kube.create(resource({name: value}, kind=kind, name=f"{name}-{at}")))
        for name, update in updates.items()
        for at, value in enumerate(update["values"])
    ]
    _, validator = install(kube, {name: update["schema"] for name, update in updates.items()}, kind)
    wait_until(lambda: server_errors(kube, resource({"p0": "no object"}, kind=kind)))
    found = [
        (old["spec"], value, difference)
        for name, old in stored
        for value in updates[name]["values"]
        if (difference := disagreement(kube, validator, old | {"spec": {name: value}}, old))
    ]
    assert found == []
