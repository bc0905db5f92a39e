"""Everything that a chaos run needs, started and stopped together."""

from contextlib import ExitStack

import yaml

from tagwarden.pipeline.adapters.programs.registry import RegistryServer
from tests.chaos import evidence
from tests.chaos.cluster import Cluster
from tests.chaos.outside import Chat, GitServer
from tests.chaos.people import MODULES, Approvers, Publisher
from tests.chaos.workers import Workers
from tests.support.postgres import Postgres
from tests.support.world import HOOK_SECRET, USERS, bundle, instance, token_of

# Each source's bundles, with the modules that they pin.
SOURCES = {
    "staging": {"shop": MODULES[:2], "office": MODULES[2:]},
    "production": {"shop": MODULES[:1], "office": MODULES[1:]},
}
RULE = {"name": "gains", "when": "gained.size() > 0", "then": "ask", "approvers": ["security"], "quorum": 2}


class Stage(ExitStack):
    def __init__(self, folder, number):
        super().__init__()
        self._folder, self._number = folder, number

    def __enter__(self):
        with ExitStack() as stack:
            self._start(stack.enter_context)
            self.push(stack.pop_all())
        return self

    def _start(self, enter):
        self.nats, self.postgres = enter(Cluster()), enter(Postgres())
        self.git, self.chat = enter(GitServer(self._folder / "git")), enter(Chat())
        self.workers = Workers(self._folder)
        gateways = [copy.port for copy in self.workers.of("gateway")]
        self.registry = enter(
            RegistryServer(
                self._folder / "registry",
                notify_url=f"http://127.0.0.1:{gateways[0]}/hooks/main",
                notify_headers={"Authorization": f"Bearer {HOOK_SECRET}"},
            )
        )
        self.publisher = Publisher(self.registry.host, self._number)
        (self._folder / "tagwarden.yaml").write_text(yaml.safe_dump(self._settings()))
        enter(self.workers)
        self.approvers = enter(Approvers(gateways))

    def evidence(self):
        return evidence.Evidence(
            releases=list(self.publisher.releases),
            votes=list(self.approvers.votes),
            arrivals=dict(self.git.arrivals),
            foreign=list(self.git.foreign),
            notifications=list(self.chat.received),
            branches={name: evidence.read_branch(self.git.folder / name) for name in SOURCES},
            journal=evidence.read_journal(self.postgres.execute),
            states=evidence.read_states(self.postgres.execute),
        )

    def _settings(self):
        webhook = {"type": "distribution", "secret": HOOK_SECRET}
        return {
            "listen": "127.0.0.1:${PORT}",
            "state": "state/${COPY}",
            # Each copy says who it is, so that a fault can be aimed at the one that has just acted.
            "database": f"{self.postgres.url()}?application_name=${{COPY}}",
            "notify": [{"name": "ops", "type": "webhook", "url": f"{self.chat.url}/${{COPY}}"}],
            "nats": ",".join(self.nats.urls),
            "jetstream": {"replicas": 3},
            "users": [user | {"token": token_of(user["name"])} for user in USERS],
            "registries": [{"name": "main", "host": self.registry.host, "poll": "10s", "webhook": webhook}],
            "sources": [
                {"name": name, "git": self._create(name), "bundles": ["*.cue"], "sync": "5s"}
                for name in SOURCES
            ],
            "rules": [RULE],
        }

    def _create(self, source):
        digests = {release.module: release.digest for release in self.publisher.releases}

        def pin(module):
            repository = f"{self.registry.host}/chaos/{module}"
            return instance(repository, digest=digests[module], values={"note": "0"})

        bundles = SOURCES[source].items()
        files = {f"{name}.cue": bundle(**{m: pin(m) for m in modules}) for name, modules in bundles}
        return self.git.create(source, files | {"README.md": "0\n"})
