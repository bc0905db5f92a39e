import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagwarden.pipeline.kube.diff import masked_diff
from tagwarden.pipeline.kube.neighbourhood import Neighbourhood
from tagwarden.pipeline.kube.permissions import compare_objects, permissions_of, shared_objects
from tagwarden.pipeline.kube.readiness import readiness
from tests.permissions.changes import gained, gains
from tests.support.objects import HARDENED, deployment, granted, rule, thing

ADMISSION = "admissionregistration.k8s.io/v1"
WEB = deployment()
KEY = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]}
WHOLE = {"envFrom": [{"secretRef": {"name": "db"}}]}
FRONT, TEAM = {"matchLabels": {"app": "front"}}, {"matchLabels": {"team": "a"}}
AUTH = {"nginx.ingress.kubernetes.io/auth-url": "http://auth"}
INTERNAL = {"service.beta.kubernetes.io/azure-load-balancer-internal": "true"}


def context(**changes):
    return deployment({"securityContext": HARDENED | changes})


def host_path(path, read_only):
    mounts = {"volumeMounts": [{"name": "v", "readOnly": read_only}]}
    return deployment(mounts, volumes=[{"name": "v", "hostPath": {"path": path}}])


def service(kind, annotations=None, **spec):
    return thing(
        "v1",
        "Service",
        "web",
        {"annotations": annotations},
        spec={"type": kind, "ports": [{"port": 80}], **spec},
    )


def balancer(*ranges):
    return service("LoadBalancer", loadBalancerSourceRanges=list(ranges))


def ingress(tls=True, annotations=None, host="a.example.com"):
    rules = [{"host": host, "http": {"paths": [{"path": "/", "backend": {"service": {"name": "web"}}}]}}]
    spec = {"rules": rules, "tls": [{"hosts": [host]}] * tls}
    return thing("networking.k8s.io/v1", "Ingress", "web", {"annotations": annotations}, spec=spec)


def route(**rule):
    spec = {
        "hostnames": ["a.example.com"],
        "parentRefs": [{"name": "edge"}],
        "rules": [{"backendRefs": []} | rule],
    }
    return thing("gateway.networking.k8s.io/v1", "HTTPRoute", spec=spec)


def policy(*rules, name="web", selects=None):
    selector = {"matchLabels": {"app": "web"}} if selects is None else selects
    return thing(
        "networking.k8s.io/v1", "NetworkPolicy", name, spec={"podSelector": selector, "ingress": list(rules)}
    )


def admits(*peers, **port):
    return [WEB, policy({"from": list(peers), "ports": [port] if port else []})]


def block(cidr, *holes):
    return {"ipBlock": {"cidr": cidr, "except": list(holes)}}


def webhook(kind="Mutating", resources=("pods",), ca="A", **fields):
    hook = {
        "name": "hook.example.com",
        "clientConfig": {"service": {"name": "hook", "namespace": "apps"}, "caBundle": ca},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "resources": list(resources)}],
    }
    return thing(ADMISSION, f"{kind}WebhookConfiguration", webhooks=[hook | fields])


def validating_policy(*expressions):
    return thing(
        ADMISSION, "ValidatingAdmissionPolicy", spec={"validations": [{"expression": e} for e in expressions]}
    )


def namespace(level):
    return thing(
        "v1", "Namespace", "apps", {"labels": {"pod-security.kubernetes.io/enforce": level} if level else {}}
    )


def quota(**hard):
    return thing("v1", "ResourceQuota", spec={"hard": hard})


def release(version="6.x", **spec):
    chart = {
        "chart": "podinfo",
        "version": version,
        "sourceRef": {"kind": "HelmRepository", "name": "charts"},
    }
    return [
        thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec={"chart": {"spec": chart}, **spec}),
        thing(
            "source.toolkit.fluxcd.io/v1",
            "HelmRepository",
            "charts",
            spec={"url": "https://u:p@example.com/c"},
        ),
    ]


def application(revision):
    source = {"repoURL": "https://example.com/r.git", "path": "web", "targetRevision": revision}
    destination = {"name": "prod", "namespace": "apps"}
    return thing("argoproj.io/v1alpha1", "Application", spec={"source": source, "destination": destination})


WIDENINGS = [
    (WEB, context(privileged=True), "privileged"),
    (WEB, context(runAsNonRoot=None), "may run as root"),
    (WEB, context(readOnlyRootFilesystem=False), "writable root filesystem"),
    (context(runAsNonRoot=None, runAsUser=1000), context(runAsNonRoot=None), "may run as root"),
    (context(runAsNonRoot=None), context(runAsNonRoot=None, runAsUser=0), "runs as root"),
    (context(seccompProfile=None), context(seccompProfile={"type": "Unconfined"}), "seccomp Unconfined"),
    (context(capabilities={"drop": ["NET_RAW"]}), context(capabilities={}), "default capabilities"),
    (WEB, context(capabilities={"drop": ["ALL"], "add": ["cap_sys_admin"]}), "capability SYS_ADMIN"),
    (WEB, deployment(hostNetwork="y"), "hostNetwork"),
    (host_path("/var/log", True), host_path("/var/log/", False), "hostPath /var/log"),
    (host_path("/var/log", True), host_path("/var/log/..", True), "hostPath /var read-only"),
    (WEB, deployment(KEY), "apps/db key password"),
    (deployment(KEY), deployment(WHOLE), "apps/db"),
    (WEB, deployment(volumes=[{"projected": {"sources": [{"secret": {"name": "db"}}]}}]), "apps/db"),
    (WEB, deployment(volumes=[{"secret": {"secretName": "db", "items": [{"key": "k"}]}}]), "apps/db key k"),
    (WEB, deployment(imagePullSecrets=[{"name": "pull"}]), "apps/pull key .dockerconfigjson"),
    (deployment(automountServiceAccountToken=False), WEB, "API token"),
    ([WEB, thing("v1", "ServiceAccount", "default", automountServiceAccountToken=False)], WEB, "API token"),
    (deployment({"image": "registry.example.com/web@sha256:1"}), WEB, "no digest"),
    (WEB, deployment(tolerations=[{"operator": "Exists"}]), "tolerates every taint"),
    (WEB, deployment(priorityClassName="system-node-critical"), "priority system-node-critical"),
    (deployment(runtimeClassName="gvisor"), WEB, "leaves runtime class gvisor"),
    (service("ClusterIP"), service("NodePort"), "NodePort on TCP 80"),
    (service("NodePort"), balancer("10.0.0.0/8"), "LoadBalancer from 10.0.0.0/8 on TCP 80"),
    (balancer("10.1.0.0/16"), balancer("10.0.0.0/8"), "LoadBalancer from 10.0.0.0/8 on TCP 80"),
    (service("LoadBalancer", INTERNAL), balancer(), "LoadBalancer from anywhere on TCP 80"),
    (service("ClusterIP"), service("ClusterIP", externalIPs=["192.0.2.1"]), "external IP 192.0.2.1"),
    (ingress(), ingress(tls=False), "http://a.example.com/*"),
    (ingress(annotations=AUTH), ingress(), "without nginx.ingress.kubernetes.io/auth-url"),
    (route(matches=[{"method": "GET"}]), route(), "route a.example.com/*"),
    (route(filters=[{"type": "ExtensionRef"}]), route(), "without filter ExtensionRef"),
    ([WEB, policy()], WEB, "from anywhere"),
    ([WEB, policy()], [deployment(labels={"app": "other"}), policy()], "from anywhere"),
    ([WEB, policy()], [WEB, policy(), policy({}, name="more")], "from anywhere"),
    ([quota(), policy(selects={})], [quota()], "from anywhere"),
    (admits(port=85), admits(port=80, endPort=90), "from anywhere on TCP 80-90"),
    (admits(block("10.0.0.0/8", "10.1.0.0/16")), admits(block("10.0.0.0/8")), "from 10.0.0.0/8"),
    (
        admits({"podSelector": FRONT, "namespaceSelector": TEAM}),
        admits({"namespaceSelector": TEAM}),
        "from pods in namespaces team=a",
    ),
    (webhook(), webhook(resources=["pods", "secrets"]), "mutates CREATE of secrets"),
    (webhook(namespaceSelector=TEAM), webhook(), "mutates CREATE of pods"),
    (validating_policy("a", "b"), validating_policy("a"), "policy removed or changed"),
    (namespace("restricted"), namespace("baseline"), "Pod Security level baseline"),
    (namespace("baseline"), namespace(None), "no Pod Security level"),
    (quota(memory="900Mi"), quota(memory="1Gi"), "quota on memory lifted"),
    (quota(memory="1Gi"), quota(), "quota on memory lifted"),
]


@pytest.mark.parametrize(("narrow", "wide", "value"), WIDENINGS, ids=[case[2] for case in WIDENINGS])
def test_widening_gains_exactly_that_and_narrowing_nothing(narrow, wide, value):
    assert gains(narrow, wide) == {value}
    assert gains(wide, narrow) == set()


CHANGES = [
    (
        service("NodePort", selector={"app": "web"}),
        service("NodePort", selector={"app": "db"}),
        "port 80 redirected",
    ),
    (WEB, deployment({"image": "evil.example.com/web:1.0.0"}), "evil.example.com/web"),
    (WEB, deployment(serviceAccount="admin"), "service account apps/admin"),
    (ingress(), ingress(host="b.example.com"), "https://b.example.com/*"),
    (webhook(), webhook(ca="B"), "another CA"),
    (webhook(), webhook(failurePolicy="Ignore"), "failurePolicy Ignore"),
    (webhook("Validating"), [], "unchecked CREATE of pods"),
    (webhook("Validating"), webhook("Validating", objectSelector=TEAM), "unchecked CREATE of pods"),
    (thing("kyverno.io/v1", "ClusterPolicy"), [], "ClusterPolicy.kyverno.io removed"),
    (release(), release(">=6 <8"), "chart podinfo >=6 <8 from https://example.com/c as the controller"),
    (
        release(),
        release(serviceAccountName="flux"),
        "chart podinfo 6.x from https://example.com/c as service account apps/flux",
    ),
    (
        application("v1"),
        application("v2"),
        "web v2 from https://example.com/r.git into apps on prod as project default",
    ),
]


@pytest.mark.parametrize(("old", "new", "value"), CHANGES, ids=[case[2] for case in CHANGES])
def test_a_change_of_what_is_trusted_is_a_gain(old, new, value):
    assert gains(old, new) == {value}


def routine_release(version, suffix):
    labels = {"app.kubernetes.io/version": version, "helm.sh/chart": f"web-{version}"}
    container = {"image": f"redis:{version}", "envFrom": [{"secretRef": {"name": f"web-{suffix}"}}]}
    objects = [
        deployment(container),
        deployment(container, kind="Job", name=f"migrate-{version.replace('.', '-')}"),
        thing("v1", "Secret", f"web-{suffix}", stringData={"key": suffix}),
        thing("v1", "ConfigMap", f"web-{suffix}", data={"version": version}),
        thing("monitoring.coreos.com/v1", "ServiceMonitor", spec={"selector": {"matchLabels": labels}}),
        *granted(rule("get", "secrets configmaps", names=f"web-{suffix}"), name=f"reader-{suffix}"),
    ]
    return [found | {"metadata": found["metadata"] | {"labels": labels}} for found in objects]


def test_a_routine_release_holds_the_very_same_permissions():
    old, new = routine_release("1.0.0", "0a1b2c3d"), routine_release("1.0.1", "9f8e7d6c")
    assert permissions_of(old) == permissions_of(new)
    assert gains(old, new) == set()


def test_a_hash_is_ignored_only_in_the_name_of_the_targets_own_secret():
    old, new = (deployment({"envFrom": [{"secretRef": {"name": n}}]}) for n in ("db-0a1b2c3d", "db-9f8e7d6c"))
    assert gains(old, new) == {"apps/db-9f8e7d6c"}


def test_a_whole_number_written_with_a_point_is_the_same_port():
    assert gains(admits(port=80), admits(port=80.0)) == set()


def test_docker_hubs_short_names_are_one_repository():
    assert (
        gains(deployment({"image": "redis"}), deployment({"image": "index.docker.io/library/redis:7"}))
        == set()
    )


def test_a_second_container_with_the_same_violation_is_a_gain():
    old = context(privileged=True)
    init = old["spec"]["template"]["spec"]["containers"][0] | {"name": "setup"}
    new = deployment({"securityContext": init["securityContext"]}, initContainers=[init])
    assert ("privileged", "Container setup of Deployment apps/web") in {
        (p.value, p.holder) for p in gained(old, new)
    }


def test_taking_over_a_powerful_account_is_critical():
    rights = granted(rule("get", "secrets"))
    assert [p.risk for p in gained([WEB, *rights], [deployment(serviceAccountName="web"), *rights])] == [
        "critical"
    ]


def test_a_policy_loosens_a_pod_that_a_neighbour_isolates():
    new = [WEB, policy({"ports": [{"port": 80}]})]
    neighbourhood = Neighbourhood({"base": shared_objects([policy(name="deny", selects={})], "apps")})
    assert gains(WEB, new) == set()
    assert gains(WEB, new, neighbourhood.around("ours", new, "apps")) == {"from anywhere on TCP 80"}


def test_what_cannot_be_judged_is_gained_when_it_changes():
    old, new = (thing("example.com/v1", "Deployment", spec={"version": version}) for version in (1, 2))
    assert [p.kind for p in gained(old, new)] == ["unknown"]
    assert [p.kind for p in gained(release(), release(values={"clusterAdmin": True}))] == ["unknown"]
    assert gains(release(interval="1m"), release(interval="5m")) == set()


def test_losing_isolation_is_riskier_than_never_having_had_it():
    assert [p.risk for p in gained([WEB, policy()], WEB)] == ["high"]
    assert {p.risk for p in permissions_of([WEB]) if p.kind == "exposure"} == {"low"}


def test_a_second_definition_cannot_quietly_undo_the_first():
    guard = webhook("Validating")
    assert [p.kind for p in gained(guard, [guard, guard | {"webhooks": []}])] == ["unknown"]
    assert gains(guard, [guard, guard]) == set()


def test_removing_a_workload_gains_nothing_though_its_safeguards_go():
    assert gains(deployment({"image": "web@sha256:1"}, runtimeClassName="gvisor"), []) == set()


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


SAMPLES = [
    found
    for case in WIDENINGS + CHANGES
    for side in case[:2]
    for found in (side if isinstance(side, list) else [side])
]
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "items", "a", 1]), inner)
    ),
    max_leaves=3,
)


@settings(max_examples=400)
@given(
    st.sampled_from(SAMPLES + routine_release("1.0.0", "0a1b2c3d")), st.randoms(use_true_random=False), JUNK
)
def test_a_malformed_object_crashes_nothing_and_gains_nothing_over_itself(sample, random, junk):
    broken = copy.deepcopy(sample)
    parent, key = random.choice(list(_places(broken)))
    parent[key] = junk
    assert compare_objects([broken], [broken], shared_objects([broken])).gained == ()
    assert all(p.sentence.endswith(".") for p in compare_objects([sample], [broken]).gained)
    assert bool(masked_diff([sample], [broken])) == (sample != broken)
    assert readiness(broken).message
