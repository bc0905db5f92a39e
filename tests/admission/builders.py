"""Small CRDs and objects, and the API server's answer about them."""

import re
import secrets

GROUP = "probes.example.com"
DRY_RUN = {"dryRun": "All", "fieldValidation": "Strict"}


def crd(spec=None, *, kind="Widget", versions=("v1",), **version):
    schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": spec or {}}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [
                {"name": name, "served": True, "storage": at == 0, "schema": {"openAPIV3Schema": schema}}
                | version
                for at, name in enumerate(versions)
            ],
        },
    }


def resource(spec=None, *, kind="Widget", version="v1", **metadata):
    metadata = {"name": "one", "namespace": "default", **metadata}
    return {"apiVersion": f"{GROUP}/{version}", "kind": kind, "metadata": metadata, "spec": spec or {}}


def ruled(schema_type, rule, **options):
    return {"type": schema_type, "x-kubernetes-validations": [{"rule": rule, **options}]}


def unique_kind():
    return f"Probe{secrets.token_hex(4)}"


def server_errors(kube, item, method="POST"):
    """(field, reason, message) for each cause. Unknown fields stop a strict server, so it is asked again."""
    path, errors = kube.path_of(item, named=method == "PUT"), []
    response = kube.request(method, path, params=DRY_RUN, json=item)
    if response.status_code == 400:
        fields = re.findall(r'unknown field "(.*?)"', response.json()["message"])
        if not fields:
            return [("", "BadRequest", response.json()["message"])]
        errors = [(field, "UnknownField", "") for field in fields]
        response = kube.request(method, path, params=DRY_RUN | {"fieldValidation": "Ignore"}, json=item)
    if response.is_success:
        return errors
    assert response.status_code == 422, response.text
    causes = response.json()["details"]["causes"]
    return errors + [(cause["field"], cause["reason"], cause["message"]) for cause in causes]


def our_errors(validator, item, old=None):
    return [(each.path, each.reason, each.message) for each in validator.validate(item, old)]
