"""The table of immutable fields, against a real API server."""

from pathlib import Path

from tagwarden.pipeline.documents.reader import read_documents
from tagwarden.pipeline.kube.admission.fields import group_kind
from tagwarden.pipeline.kube.admission.hazards import IMMUTABLE
from tagwarden.pipeline.kube.admission.review import check_objects
from tests.admission.builders import crd, unique_kind

PROBES = read_documents(Path(__file__).with_name("immutable.yaml"))[0].value


def merged(value, change):
    if not (isinstance(value, dict) and isinstance(change, dict)):
        return change
    both = value | {name: merged(value.get(name), item) for name, item in change.items()}
    return {name: item for name, item in both.items() if item is not None}


def is_refused(kube, item):
    headers = {"Content-Type": "application/apply-patch+yaml"}
    options = {"fieldManager": "tests", "force": "true", "dryRun": "All"}
    response = kube.request("PATCH", kube.path_of(item), headers=headers, params=options, json=item)
    assert response.status_code in (200, 422), response.text
    return response.status_code == 422


def test_a_change_is_a_hazard_exactly_when_the_server_refuses_it(kube):
    namespace, definition = kube.namespace(), crd(kind=unique_kind())
    kube.install_crd(definition)
    probes = [(definition, [{"spec": {"scope": "Cluster"}}, {"spec": {"names": {"kind": unique_kind()}}}])]
    for at, probe in enumerate(PROBES):
        old = probe["object"] | {"metadata": {"name": f"{namespace}-{at}", "namespace": namespace}}
        kube.apply(old)
        probes.append((old, probe["changes"]))
    wrong = [
        (old["kind"], change)
        for old, changes in probes
        for change in changes
        for new in [merged(old, change)]
        if bool(check_objects([new], [old], []).hazards) != is_refused(kube, new)
    ]
    for old, _ in probes:
        kube.delete(old)
    assert wrong == []
    assert {group_kind(old) for old, _ in probes} == IMMUTABLE.keys()
