"""The one place where settings become adapters, and workers are started on them."""

import asyncio
import importlib
import importlib.util
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from tagwarden.pipeline.adapters.bus.jetstream import Bus
from tagwarden.pipeline.adapters.cluster.client import Cluster
from tagwarden.pipeline.adapters.programs.nats import NatsServer
from tagwarden.pipeline.adapters.registry.access import RegistryAccess
from tagwarden.pipeline.adapters.registry.client import Registries
from tagwarden.pipeline.adapters.store.database import Store
from tagwarden.pipeline.adapters.store.migrate import migrate
from tagwarden.pipeline.domain.errors import TagwardenError
from tagwarden.pipeline.formats.cloudify.format import CloudifyFormat
from tagwarden.pipeline.formats.interface import Format
from tagwarden.pipeline.formats.openfief.format import OpenFiefFormat
from tagwarden.pipeline.formats.timoni.format import TimoniFormat
from tagwarden.pipeline.services.context import Pipeline, Source
from tagwarden.pipeline.services.git_source import GitSource, clone_of
from tagwarden.pipeline.settings.model import Settings
from tagwarden.pipeline.settings.values import reveal
from tagwarden.workers import WORKERS

# Threads mostly wait for programs and registries. Lanes bound what each kind of work may take of them.
THREADS = 64


def registries_of(settings: Settings) -> Registries:
    return Registries(
        RegistryAccess(r.host, r.username, reveal(r.password), r.ca, reveal(r.proxy), r.plain_http)
        for r in settings.registries
    )


def formats_of(registries: Registries, cache: Path) -> dict[str, Format]:
    formats = (
        TimoniFormat(registries, cache / "timoni"),
        OpenFiefFormat(registries),
        CloudifyFormat(registries, cache / "cloudify"),
    )
    return {format.name: format for format in formats}


def clusters_of(settings: Settings) -> dict[str, Cluster]:
    return {c.name: Cluster(c.name, c.kubeconfig, c.context) for c in settings.clusters}


def make_state_folder(settings: Settings) -> None:
    """Private, and ignored by git: it usually lies in the user's own repository."""
    try:
        settings.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(settings.state.iterdir()):
            (settings.state / ".gitignore").write_text("*\n")
    except OSError as error:
        raise TagwardenError(f"cannot use the state folder {settings.state}: {error.strerror}") from error


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    make_state_folder(settings)
    store = Store(settings.database_url)
    try:
        await migrate(store)
        yield store
    finally:
        await store.close()


@asynccontextmanager
async def open_pipeline(settings: Settings) -> AsyncIterator[Pipeline]:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings))
        nats = reveal(settings.nats) or stack.enter_context(NatsServer(settings.state / "jetstream")).url
        bus = Bus(nats, settings.jetstream)
        await bus.connect()
        stack.push_async_callback(bus.close)
        registries, clusters = registries_of(settings), clusters_of(settings)
        for client in (registries, *clusters.values()):
            stack.callback(client.close)
        formats = formats_of(registries, settings.state / "cache")
        sources: dict[str, Source] = {
            source.name: GitSource(source, formats, clone_of(source, settings.state))
            for source in settings.sources
        }
        if settings.clusters and importlib.util.find_spec("tagwarden.pipeline.services.clusters.source"):
            module = importlib.import_module("tagwarden.pipeline.services.clusters.source")
            sources |= module.cluster_sources(settings, store, registries, clusters)
        yield Pipeline(settings, store, bus, registries, sources, clusters)


async def run_workers(pipeline: Pipeline, names: Iterable[str]) -> None:
    """Until cancelled. Every process also relays what it journals."""
    modules = ["tagwarden.workers.relay", *(WORKERS[name] for name in dict.fromkeys(names))]
    try:
        async with asyncio.TaskGroup() as workers:
            for module in filter(importlib.util.find_spec, modules):
                workers.create_task(importlib.import_module(module).run(pipeline))
    except* TagwardenError as failures:
        raise failures.exceptions[0] from None
