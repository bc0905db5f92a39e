"""Plugins, grants and their images, and a stand-in for what the OpenFief operator writes."""

import base64
import json

from tagwarden.pipeline.adapters.registry.client import Registries
from tagwarden.pipeline.formats.openfief.image import push_sample

API_VERSION = "openfief.io/v1alpha1"
IMAGE = "registry.example.com/plugins/feed@sha256:" + "a" * 64
CONNECTOR = {"capabilities": ["connector"]}


def asking(*hosts, **fields):
    """A manifest, or a grant's spec, for a connector that reaches these hosts."""
    return {**CONNECTOR, **({"egress": list(hosts)} if hosts else {}), **fields}


def plugin(manifest=CONNECTOR, *, name="feed", namespace="openfief", image=IMAGE, policy=None, **spec):
    metadata = {"name": name, "namespace": namespace}
    if policy:
        metadata["annotations"] = {"tagwarden/update": policy}
    spec = {"image": image, "manifest": manifest, **spec}
    return {"apiVersion": API_VERSION, "kind": "Plugin", "metadata": metadata, "spec": spec}


def grant(spec=CONNECTOR, *, name="feed", namespace="openfief"):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": API_VERSION, "kind": "PluginGrant", "metadata": metadata, "spec": spec}


def as_yaml(*resources):
    return "\n---\n".join(json.dumps(resource, indent=2) for resource in resources).encode()


def publish(repository, tag, manifest):
    """Push an image that holds only the manifest, and give its pinned name."""
    return f"{repository}@{push_sample(Registries(), repository, [tag], manifest, tag)}"


def install_crds(kube, *, manifest_fields=None):
    """Small CRDs of our own. With `manifest_fields`, the Plugin's schema knows only those."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    known = {name: {"x-kubernetes-preserve-unknown-fields": True} for name in manifest_fields or ()}
    manifest = {"type": "object", "properties": known} if known else anything
    for kind, spec in (
        ("Plugin", {**anything, "properties": {"manifest": manifest}}),
        ("PluginGrant", anything),
    ):
        schema = {"type": "object", "properties": {"spec": spec, "status": anything}}
        version = {"name": "v1alpha1", "served": True, "storage": True, "subresources": {"status": {}}}
        kube.install_crd(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{kind.lower()}s.openfief.io"},
                "spec": {
                    "group": "openfief.io",
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                    "versions": [{**version, "schema": {"openAPIV3Schema": schema}}],
                },
            }
        )


def report_status(kube, namespace, effective, *, name="feed", reason="Running", deployed=None, **fields):
    """Write the status as the operator would. By default the spec is what runs."""
    current = kube.get(API_VERSION, "Plugin", name, namespace)
    ready = {
        "type": "Ready",
        "status": str(reason.startswith("Running")),
        "reason": reason,
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    status = {
        "observedGeneration": current["metadata"]["generation"],
        "deployed": deployed or current["spec"],
        "effective": effective,
        "conditions": [ready, *fields.pop("conditions", [])],
        **fields,
    }
    metadata = {"name": name, "namespace": namespace}
    body = {"apiVersion": API_VERSION, "kind": "Plugin", "metadata": metadata, "status": status}
    return kube.apply(body, manager="openfief-operator", subresource="status")


def timoni_record(namespace, name, digest, *, version="1.0.0", inventory=(), values=""):
    """The Secret in which Timoni keeps an instance. `inventory` holds the objects that it applied."""

    def entry(item):
        group, _, api_version = item["apiVersion"].rpartition("/")
        place = item["metadata"].get("namespace", "")
        return {"id": f"{place}_{item['metadata']['name']}_{group}_{item['kind']}", "v": api_version}

    record = {
        "module": {"repository": "oci://registry.example.com/app", "version": version, "digest": digest},
        "values": values,
        "inventory": {"entries": list(map(entry, inventory))},
    }
    metadata = {
        "name": f"timoni.{name}",
        "namespace": namespace,
        "labels": {"app.kubernetes.io/component": "instance", "app.kubernetes.io/created-by": "timoni"},
        "annotations": {"example.com/copy": values},
    }
    data = {"instance": base64.b64encode(json.dumps(record).encode()).decode()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "timoni.sh/instance",
        "metadata": metadata,
        "data": data,
    }
