"""Times selective audit questions on PostgreSQL as the history grows tenfold, and the memory of an export.

Run `python -m benchmarks.audit [ROWS]`. The journal and the permission history hold a tenth of ROWS each
in one database, and all of ROWS in another. Each question has the same answer in both, and is put to them
in turns. Times are CPU time, of this process and of PostgreSQL's (read from /proc, so on Linux), since
waiting for a busy machine would hide a slow query. Exits 1 if anything costs over twice as much.
"""

import asyncio
import os
import statistics
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path

import sqlalchemy as sa

from tagwarden.pipeline.adapters.store.database import Store
from tagwarden.pipeline.adapters.store.migrate import migrate
from tagwarden.pipeline.services.audit.log import export, find_entries
from tagwarden.pipeline.services.audit.permissions import find_changes, find_permissions
from tagwarden.pipeline.services.audit.questions import ChangeQuestion, LogQuestion, PermissionQuestion
from tagwarden.pipeline.settings.model import Settings
from tests.support.postgres import Postgres

ROUNDS = 21
# Row n is n minutes older than the newest, so the larger history holds the smaller as its recent part.
TIME = "timestamptz '2025-01-01Z' - n * interval '1 minute'"
NUMBERS = "FROM generate_series({rows} - 1, 0, -1) n"
TARGET = "'fleet/bundles/team-' || n / 100 || '.cue#app'"

# The hashes are of the right size, but no chain: nothing here verifies them.
JOURNAL = f"""
    INSERT INTO journal SELECT {{rows}} - n, {TIME},
        CASE WHEN n < 5000 AND n % 100 = 0 THEN 'update.rejected'
             ELSE (ARRAY['update.planned', 'update.reviewed', 'update.approved', 'update.applied'])
                  [n % 4 + 1] END,
        CASE WHEN n % 20 = 0 THEN {TARGET} ELSE 'update-' || n / 4 END,
        CASE WHEN n % 10 = 0 THEN 'security-' || n / 500 ELSE 'tagwarden' END,
        json_build_object('target', {TARGET}, 'reason', repeat(md5(n::text), 8)), repeat(md5(n::text), 2)
    {NUMBERS}
"""
# A target has 100 intervals, half of them RBAC with the verbs that every other target has too.
INTERVALS = f"""
    INSERT INTO permission_intervals (target, seen_in, stage, kind, value, scope, holder, risk, place,
        sentence, since, until, digest, since_seq, approval, approved_by, reason)
    SELECT {TARGET}, '(git)', 'all', (ARRAY['rbac', 'egress', 'rbac', 'secret'])[n % 4 + 1],
        CASE n % 4 WHEN 1 THEN 'api.team-' || n / 100 || '.example:' || n % 100
                   WHEN 3 THEN 'team-' || n / 100 || '/key-' || n % 100
                   ELSE (ARRAY['get', 'list', 'watch', 'create', '*'])[n % 5 + 1] || ' '
                        || (ARRAY['secrets', 'pods', 'deployments.apps'])[n % 3 + 1]
                        || ' in team-' || n / 100 END,
        CASE n % 2 WHEN 0 THEN 'team-' || n / 100 ELSE '' END, 'ServiceAccount app', 'high', 'Role app',
        repeat(md5(n::text), 2), {TIME}, CASE WHEN n % 7 > 1 THEN {TIME} + interval '6 hours' END,
        repeat(md5(n::text), 2), {{rows}} - n,
        CASE WHEN n < 5000 AND n % 70 = 0 THEN 'unapproved' ELSE 'approved' END, '["security-1"]', 'needed'
    {NUMBERS}
"""
ONE, THEN = "fleet/bundles/team-42.cue#app", "2024-12-29T03:00:00Z"
QUESTIONS = {
    "who may use this verb now": PermissionQuestion(kind="rbac", value="get secrets in team-42"),
    "the same at a date, with no kind": PermissionQuestion(value="get secrets in team-42", at=THEN),
    "who may do anything in a namespace": PermissionQuestion(kind="rbac", value="* in team-42"),
    "who reached these hosts in a month": PermissionQuestion(value="api.team-42.*", at="2024-12"),
    "who could read this secret": PermissionQuestion(kind="secret", value="team-42/key-3", at=THEN),
    "what a target could do then": PermissionQuestion(target=ONE, at=THEN),
    "the same with a CEL condition": PermissionQuestion(target=ONE, at=THEN, where="kind == 'egress'"),
    "what was never approved": PermissionQuestion(approval=["baseline", "unapproved"]),
    "the same at a date": PermissionQuestion(approval=["baseline", "unapproved"], at=THEN),
    "what changed in an hour": ChangeQuestion(since="2024-12-29T02:00:00Z", until=THEN),
    "what changed for a target": ChangeQuestion(target=ONE),
    "entries of a rare type": LogQuestion(type=["update.rejected"]),
    "entries of a type since a time": LogQuestion(type=["update.applied"], since="2024-12-31T20:00:00Z"),
    "entries about an update": LogQuestion(subject="update-1001"),
    "entries about a target": LogQuestion(target=ONE),
    "entries by a person": LogQuestion(actor="security-8"),
    "entries with a text in a day": LogQuestion(text="team-42.", since="2024-12-29", until="2024-12-29"),
}


async def filled(postgres, rows):
    store = Store(postgres.url(name := postgres.create_database()))
    # Parallel workers would spend CPU time that is not counted.
    postgres.execute(f"ALTER DATABASE {name} SET max_parallel_workers_per_gather = 0")
    await migrate(store)
    for statement in (JOURNAL, INTERVALS, "VACUUM ANALYZE"):
        postgres.execute(statement.format(rows=rows), name)
    return store


def cpu_seconds(backend):
    return time.process_time() + int(Path(f"/proc/{backend}/schedstat").read_text().split()[0]) / 1e9


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


async def timed(store, settings, question):
    """Seconds for the first page with its caveats, as a route gives it, and its length."""
    async with store.reading() as db:  # The pool's only connection.
        backend = await db.value(sa.select(sa.func.pg_backend_pid()))
    started = cpu_seconds(backend)
    if isinstance(question, LogQuestion):
        items = await find_entries(store, question)
    else:
        find = find_changes if isinstance(question, ChangeQuestion) else find_permissions
        items = (await find(store, settings, question)).items
    return cpu_seconds(backend) - started, len(items)


async def export_peak(store):
    _, chunks = await export(store)
    size = peak = 0
    async for chunk in chunks:
        size, peak = size + len(chunk), max(peak, resident_bytes())
    return size, peak


async def measure(postgres, rows):
    sizes, settings, ratios = (rows // 10, rows), Settings(), []
    async with AsyncExitStack() as stack:
        stores = [await filled(postgres, size) for size in sizes]
        for store in stores:
            stack.push_async_callback(store.close)
        print(f"{'median of ' + str(ROUNDS):36} {'items':>5} {sizes[0]:>10,} {sizes[1]:>10,}  ratio")
        for name, question in QUESTIONS.items():
            rounds = [[await timed(store, settings, question) for store in stores] for _ in range(ROUNDS)]
            (count,) = {count for pair in rounds for _, count in pair}
            assert count, f"nothing answers: {name}"
            small, large = (statistics.median(pair[side][0] for pair in rounds) * 1000 for side in (0, 1))
            ratios.append(large / small)
            print(f"{name:36} {count:5} {small:7.1f} ms {large:7.1f} ms  {ratios[-1]:5.2f}", flush=True)
        peaks = []
        for size, store in zip(sizes, stores, strict=True):
            written, peak = await export_peak(store)
            peaks.append(peak)
            print(f"export of {size:,} entries: {written / 1e6:.0f} MB, peak resident {peak / 1e6:.1f} MB")
    return max(*ratios, peaks[1] / peaks[0]) <= 2


def main():
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with Postgres() as postgres:
        sys.exit(0 if asyncio.run(measure(postgres, rows)) else 1)


if __name__ == "__main__":
    main()
