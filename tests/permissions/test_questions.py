import pytest

from tagwarden.pipeline.domain.permissions import Permission, answers, value_prefixes


@pytest.mark.parametrize(
    ("kind", "pattern", "yes", "no"),
    [
        ("rbac", "get secrets in apps", "* *.* cluster-wide", "get *.apps in apps"),
        ("rbac", "get secrets in apps", "get secrets cluster-wide", "get secrets in shop"),
        ("rbac", "get secrets in *", "* secrets cluster-wide", "list secrets cluster-wide"),
        ("rbac", "get secrets in team-*", "get * in team-a", "get * in shop"),
        ("rbac", "get secrets cluster-wide", "get secrets.* cluster-wide", "get secrets in apps"),
        ("rbac", "* secrets*", "list * in apps", "list *.apps in apps"),
        ("rbac", "*secrets*", "get *.* in apps", "get pods in apps"),
        ("rbac", "get secrets*", "* secrets named db in apps", "* pods in apps"),
        ("rbac", "get secrets named db in *", "get secrets in apps", "get secrets named other in apps"),
        ("rbac", "create pods/exec in *", "* */exec in apps", "create pods in apps"),
        ("rbac", "patch deployments", "patch *.apps in apps", "patch deployments.apps/scale in apps"),
        ("rbac", "get url /metrics*", "* url *", "get url /healthz"),
        ("secret", "apps/db", "apps/db key password", "apps/db2"),
        ("secret", "*/db key password", "apps/db", "apps/db key user"),
        ("egress", "*.example.com:443", "api.example.com:443", "api.example.com:80"),
        ("egress", "to 10.1.0.0/16 on TCP 443", "to anywhere", "to 10.0.0.0/8 except 10.1.2.0/24"),
        ("pod", "hostPath /var/log", "hostPath /", "hostPath / read-only"),
        ("pod", "capability *", "privileged", "hostPID"),
        ("capability", "[a]?", "[a]?", "ab"),
    ],
)
def test_a_wider_grant_answers_a_question_and_is_found_by_prefix(kind, pattern, yes, no):
    assert answers(kind, yes, pattern)
    assert yes.startswith(value_prefixes(kind, pattern))
    assert not answers(kind, no, pattern)


def test_prefixes_leave_unrelated_values_unread():
    assert not "get pods in apps".startswith(value_prefixes("rbac", "get secrets in *"))


def test_a_permission_survives_json():
    stored = Permission("rbac", "get pods in apps", "low", "Role apps/a", "User a", "User a may.").to_json()
    assert Permission(**stored).to_json() == stored
    assert stored["risk"] == "low"
