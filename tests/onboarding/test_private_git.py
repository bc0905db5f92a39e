"""A private repository on a real Gitea, reached through the settings alone."""

import pytest

from tagwarden.pipeline.adapters.registry.access import RegistryAccess
from tagwarden.pipeline.adapters.registry.client import Registries
from tests.support.cli import tagwarden
from tests.support.keys import ssh_key
from tests.support.modules import push_module
from tests.support.programs import require
from tests.support.relays import connect_proxy, tls_front
from tests.support.waiting import wait_until
from tests.support.world import bundle, instance


@pytest.fixture
def owner(gitea):
    return gitea.create_user("bot")


@pytest.fixture
def private(world, gitea, owner):
    world.push("1.0.0")
    return gitea.create_repository(owner, {"bundles/shop.cue": bundle(app=instance(world.repository()))})


def doctor(world):
    """The checks of the source that did not pass, and all that was printed."""
    result = tagwarden("doctor", "-c", world.write_settings(), "-o", "json")
    checks = [check for check in result.json["checks"] if check["status"] == "failed"]
    assert result.code == bool(checks)
    return [f"{check['detail']} {check['remedy']}" for check in checks], result.out


def test_a_token_writes_until_the_branch_is_protected_which_is_told_once(world, gitea, owner, private):
    world.source |= {"git": private.url, "auth": {"token": "not-the-token"}, "host": {"type": "gitea"}}
    (refusal,), printed = doctor(world)
    assert "token" in refusal
    assert "not-the-token" not in printed

    reader = gitea.create_user("reader")
    gitea.add_collaborator(private, reader, "read")
    world.source["auth"] = {"token": reader.token}
    assert "write access" in doctor(world)[0][0]

    world.source["auth"] = {"token": owner.token}
    failures, printed = doctor(world)
    assert (failures, owner.token in printed) == ([], False)
    assert [branch["name"] for branch in gitea.api("GET", f"/repos/{private.path}/branches")] == ["main"]

    world.start().push("1.0.1")
    world.reaches("1.0.1", "applied")
    kept = (path for path in (world.folder / ".tagwarden").rglob("*") if path.is_file())
    assert not [path for path in kept if owner.token.encode() in path.read_bytes()]

    gitea.protect(private)
    (refusal,), _ = doctor(world)
    assert "main is protected" in refusal
    world.push("1.0.2")
    assert "write: pull-request" in world.event("work.failed").data["message"]
    world.push("1.0.3")
    wait_until(lambda: "refused" in world.reaches("1.0.3", "approved")["reason"], interval=0.2)
    assert len(world.events("work.failed")) == 1


def test_ssh_needs_a_known_host_and_commits_are_signed(world, gitea, owner, private):
    require("ssh", "ssh-keygen")
    key, known_hosts = world.folder / "deploy.key", world.folder / "known_hosts"
    gitea.api("POST", "/user/keys", token=owner.token, json={"title": "tagwarden", "key": ssh_key(key)})
    public = ssh_key(world.folder / "signing.key")
    known_hosts.write_text("")
    world.source |= {
        "git": private.ssh_url,
        "auth": {"sshKey": "deploy.key", "knownHosts": "known_hosts"},
        "commits": {"email": owner.email, "signingKey": "signing.key"},
    }
    assert "known hosts" in doctor(world)[0][0]

    known_hosts.write_text(gitea.known_hosts)
    assert doctor(world)[0] == []

    world.start().push("1.0.1")
    commit = world.reaches("1.0.1", "applied")["commit"]
    (world.folder / "signers").write_text(f"{owner.email} {public}\n")
    world.git.git("fetch", "--quiet", private.url.replace("//", f"//{owner.name}:{owner.token}@"), "main")
    world.git.git("-c", f"gpg.ssh.allowedSignersFile={world.folder / 'signers'}", "verify-commit", commit)


def test_a_private_ca_a_proxy_and_a_registry_login_come_from_the_settings(
    world, gitea, owner, private_registry
):
    login = {"username": private_registry.username, "password": private_registry.password}
    module = f"{private_registry.host}/{owner.name}/app"
    publisher = Registries([RegistryAccess(private_registry.host, **login)])
    for version in ("1.0.0", "1.0.1"):
        push_module(module, version, registries=publisher)
    repository = gitea.create_repository(owner, {"bundles/shop.cue": bundle(app=instance(module))})
    world.registry["host"], tunnels = private_registry.host, []

    with tls_front(gitea.port, world.folder / "ca.pem") as front, connect_proxy(front.port, tunnels) as proxy:
        url = f"https://127.0.0.1:{front.port}/{repository.path}.git"
        world.source |= {"git": url, "auth": {"token": owner.token}, "write": "none"}
        assert "private CA" in doctor(world)[0][0]

        world.source["auth"] |= {"ca": "ca.pem", "proxy": f"http://127.0.0.1:{proxy.port}"}
        assert "docker login" in doctor(world)[0][0]

        world.registry |= login
        failures, printed = doctor(world)
        planned = tagwarden("plan", "-c", world.settings_file, "-o", "json")

    assert (failures, private_registry.password in printed, bool(tunnels)) == ([], False, True)
    assert [(update["to"]["version"], update["state"]) for update in planned.json["updates"]] == [
        ("1.0.1", "approved")
    ]
