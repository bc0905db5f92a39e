"""Follows an applied update until it is healthy or has failed. An outage decides nothing."""

import asyncio
from dataclasses import replace
from datetime import datetime, timedelta

from tagwarden.pipeline.adapters.store.database import Transaction
from tagwarden.pipeline.adapters.store.leases import Busy
from tagwarden.pipeline.adapters.store.updates import find_updates, is_unchanged, load_update, save_update
from tagwarden.pipeline.domain.rollouts import Rollout
from tagwarden.pipeline.domain.updates import WRITTEN, State, Update
from tagwarden.pipeline.formats.openfief.format import OpenFiefFormat
from tagwarden.pipeline.formats.timoni.format import TimoniFormat
from tagwarden.pipeline.services.clusters.narrowing import trim
from tagwarden.pipeline.services.clusters.owners import settings_of
from tagwarden.pipeline.services.clusters.rollouts import rollout_of
from tagwarden.pipeline.services.context import Pipeline
from tagwarden.pipeline.services.moves import move
from tagwarden.pipeline.services.sites import indexed_standing
from tagwarden.pipeline.settings.sources import ClusterSettings

# Nothing announces that a workload has become ready, so it is asked, less often as time passes.
_SOONEST, _LATEST = timedelta(seconds=1), timedelta(seconds=30)


async def track(pipeline: Pipeline, id: str) -> None:
    async with pipeline.store.reading() as db:
        update = await load_update(db, id)
    if update.state not in WRITTEN or update.due_at is None:
        return
    cluster = _watched_cluster(pipeline, update)
    if cluster is None or await _is_overtaken(pipeline, update):
        await _look_again(pipeline, update, False)
    elif update.state == State.HEALTHY:
        await _look_again(pipeline, update, not await trim(pipeline, update))
    elif not update.credited:
        # Health checks are those of the new version, which the indexer has yet to reach.
        await _look_again(pipeline, update, True)
    else:
        await _judge(pipeline, cluster, update)


def _watched_cluster(pipeline: Pipeline, update: Update) -> ClusterSettings | None:
    source = pipeline.sources.get(update.source)
    if not (source and source.settings.cluster):
        return None
    cluster = settings_of(pipeline.settings, source.settings.cluster)
    is_watched = update.format == OpenFiefFormat.name or (
        update.format == TimoniFormat.name and cluster.timoni
    )
    return cluster if is_watched else None


async def _is_overtaken(pipeline: Pipeline, update: Update) -> bool:
    async with pipeline.store.reading() as db:
        return (await find_updates(db, WRITTEN, with_reviews=False, target=update.target))[-1].id != update.id


async def _judge(pipeline: Pipeline, cluster: ClusterSettings, update: Update) -> None:
    found = await indexed_standing(pipeline, update.target)
    if found is None or found[1].release.digest != update.new.digest:
        return await _look_again(pipeline, update, False)
    format = pipeline.sources[update.source].formats[update.format]
    rollout = await asyncio.to_thread(rollout_of, pipeline.clusters[cluster.name], format, found[1])
    async with pipeline.store.writing() as tx:
        if await is_unchanged(tx, update):
            return await _record(tx, cluster, update, rollout)
    raise Busy("the update changed meanwhile", retry_after=0.2)


async def _record(tx: Transaction, cluster: ClusterSettings, update: Update, rollout: Rollout) -> None:
    deadline = update.changed_at + cluster.rollout_deadline
    if rollout.state == "healthy":
        trims = update.source == cluster.name and cluster.write == "apply"
        await move(tx, update, State.HEALTHY, due_at=tx.now if trims else None)
    elif update.state == State.FAILED:
        # It may yet recover. After one more deadline, only a change in the cluster prompts another look.
        await save_update(tx, replace(update, due_at=_next_look(tx, update) if tx.now < deadline else None))
    elif rollout.state == "failed" or tx.now >= deadline:
        late = "" if rollout.state == "failed" else "not healthy by the deadline: "
        await move(tx, update, State.FAILED, reason=late + rollout.reason, due_at=tx.now + _SOONEST)
    else:
        await save_update(
            tx, replace(update, reason=rollout.reason, due_at=min(_next_look(tx, update), deadline))
        )


async def _look_again(pipeline: Pipeline, update: Update, again: bool) -> None:
    async with pipeline.store.writing() as tx:
        fresh = await load_update(tx, update.id)
        if fresh.state == update.state:
            await save_update(tx, replace(fresh, due_at=_next_look(tx, fresh) if again else None))


def _next_look(tx: Transaction, update: Update) -> datetime:
    return tx.now + min(max((tx.now - update.changed_at) / 5, _SOONEST), _LATEST)
