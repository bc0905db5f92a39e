"""The slow half of indexing: evaluates the units that a new revision touches, and stores nothing."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from typing import TypeVar

from tagwarden import __version__
from tagwarden.pipeline.adapters.store.sources import SourceState, UnitState, list_units, load_source
from tagwarden.pipeline.adapters.store.targets import moved_targets, targets_in_units, targets_named
from tagwarden.pipeline.adapters.store.updates import find_updates, updates_of
from tagwarden.pipeline.domain.errors import InvalidInput, Outage, problems_of
from tagwarden.pipeline.domain.reviews import hash_of
from tagwarden.pipeline.domain.targets import Scan, Target, Unit, with_folders
from tagwarden.pipeline.domain.updates import OPEN, WRITTEN, State, Update
from tagwarden.pipeline.formats.interface import Site
from tagwarden.pipeline.services.context import Branch, Change, Pipeline
from tagwarden.pipeline.services.indexing.findings import Finding, Survey
from tagwarden.pipeline.services.indexing.inspection import Inspector
from tagwarden.pipeline.services.sites import neighbourhood_of, site_at
from tagwarden.pipeline.settings.sources import SourceSettings

Item = TypeVar("Item")
Result = TypeVar("Result")


class Surveyor:
    def __init__(self, pipeline: Pipeline, source: Branch) -> None:
        self._pipeline, self._source, self._name = pipeline, source, source.settings.name
        self._cores = asyncio.Semaphore(os.cpu_count() or 1)
        self._known: dict[tuple[str, str], UnitState] = {}
        # None stands for every path.
        self._changed: Set[str] | None = None

    async def survey(self) -> Survey | None:
        """None when there is nothing new."""
        async with self._pipeline.store.reading() as db:
            before = await load_source(db, self._name)
            self._known = {(unit.format, unit.name): unit for unit in await list_units(db, self._name)}
            moved = await moved_targets(db, self._name)
            # Read before the head, which therefore includes them.
            written = await find_updates(db, WRITTEN, source=self._name, credited=False)
        survey = Survey(before, await self._source.head(), _hash_of_settings(self._source.settings), written)
        is_same = (survey.revision, survey.settings_hash, "") == (
            before.revision,
            before.settings_hash,
            before.error,
        )
        if is_same and not (moved or written or any(unit.unfinished for unit in self._known.values())):
            return None

        await self._find_changed_paths(before, survey.revision)
        neighbours = await neighbourhood_of(self._pipeline, self._name, before.shared_generation)
        site = await site_at(self._pipeline, self._source, survey.revision, neighbours.copy())
        await self._scan(survey, site, also={target.pin.unit for target in moved})
        await self._find_landed(survey)
        inspector = Inspector(self._pipeline.registries, self._source.formats, site, survey)
        await self._each(inspector.inspect, survey.findings.values())
        await self._each(inspector.inspect, await self._neighbours_affected(survey, site))
        await self._explain(survey, inspector)
        unfinished = {
            finding.target.pin.unit.name for finding in survey.findings.values() if finding.unfinished
        }
        scanned = {(unit.format, unit.name): unit for unit in survey.units}
        survey.units = [
            replace(unit, unfinished=True) if unit.name in unfinished else unit
            for key, unit in (self._known | scanned).items()
            if key in scanned or unit.name in unfinished
        ]
        return survey

    async def _find_changed_paths(self, before: SourceState, revision: str) -> None:
        paths = await self._source.changed_paths(before.revision, revision) if before.revision else None
        self._changed = None if paths is None else with_folders(paths)

    def _is_touched(self, unit: Unit) -> bool:
        known = self._known.get((unit.format, unit.name))
        if self._changed is None:
            return True
        # What a broken unit reads is not known, so any change may mend it.
        reads = (".",) if known and known.problems else known.reads if known else ()
        return unit.is_touched(reads, self._changed)

    async def _scan(self, survey: Survey, site: Site, also: Set[Unit]) -> None:
        formats = self._source.formats.values()
        units = await asyncio.to_thread(lambda: [unit for format in formats for unit in format.units(site)])
        settings_changed = survey.settings_hash != survey.before.settings_hash
        present = {(unit.format, unit.name): unit for unit in units}
        stale = [
            unit
            for key, unit in present.items()
            if settings_changed
            or key not in self._known
            or self._known[key].unfinished
            or unit in also
            or self._is_touched(unit)
        ]
        survey.removed_units = [unit for key, unit in self._known.items() if key not in present]
        async with self._pipeline.store.reading() as db:
            names = {unit.name for unit in stale} | {unit.name for unit in survey.removed_units}
            old = {target.name: target for target in await targets_in_units(db, self._name, names)}
        by_unit = defaultdict(list)
        for target in old.values():
            by_unit[target.pin.unit].append(target)

        for unit, scan in zip(
            stale, await self._each(lambda unit: self._scan_unit(site, unit), stale), strict=True
        ):
            # What only a change of settings brings to light was there before.
            inherited = not survey.before.revision or (settings_changed and not self._is_touched(unit))
            if isinstance(scan, Scan):
                self._add_pins(survey, unit, scan, old, inherited)
            else:
                self._add_unreadable(survey, unit, scan, by_unit[unit])
        survey.removed = [target for name, target in old.items() if name not in survey.findings]

    def _scan_unit(self, site: Site, unit: Unit) -> Scan | InvalidInput | Outage:
        try:
            return self._source.formats[unit.format].scan(site, unit)
        except (InvalidInput, Outage) as error:
            return error

    def _add_pins(
        self, survey: Survey, unit: Unit, scan: Scan, old: dict[str, Target], inherited: bool
    ) -> None:
        known = self._known.get((unit.format, unit.name))
        inherited = inherited or bool(known and known.unfinished and not self._is_touched(unit) and not old)
        survey.units.append(UnitState(self._name, unit.format, unit.name, scan.reads, scan.problems))
        for pin in scan.pins:
            name = f"{self._name}/{pin.name}"
            before = old.get(name)
            target = replace(before, pin=pin, readable=True) if before else Target(name, self._name, pin)
            survey.findings[name] = Finding(replace(target, inherited=target.inherited or inherited), before)

    def _add_unreadable(
        self, survey: Survey, unit: Unit, error: InvalidInput | Outage, old: list[Target]
    ) -> None:
        """Its targets stay, with their history: what is deployed has not changed."""
        problems = problems_of(error)
        survey.units.append(
            UnitState(self._name, unit.format, unit.name, (), problems, isinstance(error, Outage))
        )
        if isinstance(error, Outage):
            survey.outages.append(error)
        for before in old:
            target = replace(before, readable=False, problems=problems, basis=hash_of(problems), moved=None)
            survey.findings[before.name] = Finding(target, before)

    async def _find_landed(self, survey: Survey) -> None:
        async with self._pipeline.store.reading() as db:
            unwritten = await updates_of(db, list(survey.findings), (*OPEN, State.BLOCKED))
            # Read again, and second: one may have gone from the first list to this one meanwhile.
            written = await find_updates(db, WRITTEN, source=self._name, credited=False)
        for update in (*unwritten, *written):
            finding = survey.findings.get(update.target)
            if finding and _has_landed(update, finding.target):
                finding.landed = update

    async def _neighbours_affected(self, survey: Survey, site: Site) -> list[Finding]:
        """A role that changes in one target changes what another's binding gives."""
        shared = {
            finding.target.pin.name: (finding.before, finding.target.shared)
            for finding in survey.findings.values()
        }
        shared |= {target.pin.name: (target, ()) for target in survey.removed}
        changed = {
            name: now for name, (before, now) in shared.items() if now != (before.shared if before else ())
        }
        affected = {other for name in changed for other in site.neighbours.touching(name)}
        for name, objects in changed.items():
            site.neighbours.put(name, objects)
        affected |= {other for name in changed for other in site.neighbours.touching(name)}
        names = {f"{self._name}/{name}" for name in affected} - {target.name for target in survey.removed}
        async with self._pipeline.store.reading() as db:
            for target in await targets_named(db, names - survey.findings.keys()):
                survey.findings[target.name] = Finding(target, target)
        return [survey.findings[name] for name in names if name in survey.findings]

    async def _explain(self, survey: Survey, inspector: Inspector) -> None:
        """Finds the author of each change that is not an update's, and reviews the ungated ones."""
        old, new = survey.before.revision, survey.revision
        reads = {unit.name: unit.reads for unit in survey.units}
        changes: dict[tuple[str, ...], Change] = {}
        for finding in survey.findings.values():
            target, unit = finding.target, finding.target.pin.unit
            if target.inherited or finding.unfinished or not target.readable:
                continue
            if finding.tag_moved:
                await asyncio.to_thread(inspector.compare, finding, inspector.site)
            elif (
                finding.before and target.pin.ungated == "local" and self._changed and self._is_touched(unit)
            ):
                old_site = await site_at(self._pipeline, self._source, old, inspector.site.neighbours)
                await asyncio.to_thread(inspector.compare, finding, old_site)
            if finding.has_changed:
                paths = (*unit.files, *reads[unit.name]) if unit.name in reads else ()
                if paths not in changes:
                    changes[paths] = await self._source.last_change(old, new, paths)
                finding.change = changes[paths]

    async def _each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        async def run(item: Item) -> Result:
            async with self._cores:
                return await asyncio.to_thread(work, item)

        return await asyncio.gather(*map(run, items))


def _has_landed(update: Update, target: Target) -> bool:
    if update.current == update.new:
        # A request changes no pin, so only its write tells.
        return update.state in (State.APPLYING, *WRITTEN)
    return target.readable and target.pin.names(update.new)


def _hash_of_settings(settings: SourceSettings) -> str:
    """Of all that can change what a revision's files mean, Tagwarden's own version among it."""
    content = settings.model_dump(exclude={"sync", "write", "auth", "commits", "host", "values"})
    return hash_of(
        __version__, content, {name: value.get_secret_value() for name, value in settings.values.items()}
    )
