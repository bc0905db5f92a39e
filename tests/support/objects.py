"""Short ways to write Kubernetes objects."""

RBAC = "rbac.authorization.k8s.io/v1"
HARDENED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
    "runAsNonRoot": True,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def thing(api_version, kind, name="web", metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def rule(verbs, resources, groups="", names=""):
    found = {"verbs": verbs.split(), "apiGroups": groups.split() or [""], "resources": resources.split()}
    return found | ({"resourceNames": names.split()} if names else {})


def role(*rules, name="reader", kind="Role", labels=None, **fields):
    return thing(RBAC, kind, name, {"labels": labels or {}}, rules=list(rules), **fields)


def binding(
    role_name="reader", role_kind="Role", kind="RoleBinding", subject=None, name="binding", at="apps"
):
    subjects = [subject or {"kind": "ServiceAccount", "name": "web", "namespace": at}]
    reference = {"apiGroup": RBAC.partition("/")[0], "kind": role_kind, "name": role_name}
    return thing(RBAC, kind, name, roleRef=reference, subjects=subjects)


def granted(*rules, name="reader", cluster=False, subject=None):
    kind = "ClusterRole" if cluster else "Role"
    return [role(*rules, name=name, kind=kind), binding(name, kind, f"{kind}Binding", subject, name)]


def deployment(container=None, *, name="web", kind="Deployment", labels=None, **pod):
    main = {"name": "main", "image": "registry.example.com/web:1.0.0", "securityContext": HARDENED}
    spec = {"containers": [main | (container or {})], **pod}
    template = {"metadata": {"labels": labels or {"app": name}}, "spec": spec}
    return thing("batch/v1" if kind == "Job" else "apps/v1", kind, name, spec={"template": template})
