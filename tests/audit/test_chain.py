"""Whatever is done to the journal or to an export of it, `audit verify` says so."""

import asyncio
import codecs
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tagwarden.pipeline.domain import chain
from tagwarden.pipeline.domain.journal import GENESIS, Entry, chain_hash
from tagwarden.pipeline.services.audit import log
from tests.support.cli import tagwarden
from tests.support.http import Response


def chain_of(*reasons):
    lines, previous = [], GENESIS
    for seq, reason in enumerate(reasons, 1):
        entry = Entry(
            seq, datetime(2024, 3, seq, tzinfo=UTC), "control.set", "fleet", "admin-1", {"why": reason}
        )
        previous = chain_hash(previous, entry)
        lines.append(chain.exported(replace(entry, hash=previous)))
    return lines


def head_of(line):
    return "{seq}:{hash}".format(**json.loads(line))


def verify(lines, *arguments):
    result = tagwarden("audit", "verify", "-", *arguments, "-o", "json", stdin=b"".join(lines))
    assert result.code == (0 if result.json["valid"] else 1)
    return [(problem["reason"], problem.get("line")) for problem in result.json["problems"]]


LINES = A, B, C = chain_of("one", "zwölf\u2028", "three")


@pytest.mark.parametrize(
    "lines",
    [
        LINES,
        [codecs.BOM_UTF8, *(line.replace(b"\n", b"\r\n") for line in LINES)],
        [A, b"\n \n", B, C.strip()],
        [json.dumps(json.loads(line), sort_keys=True, ensure_ascii=False).encode() + b"\n" for line in LINES],
    ],
    ids=["as written", "BOM and CRLF", "blank lines", "reformatted"],
)
def test_an_export_verifies_however_it_was_saved(lines):
    assert verify(lines, "--head", head_of(C), "--head", head_of(A), "--head", f"0:{GENESIS}") == []


@pytest.mark.parametrize(
    ("lines", "reason", "line"),
    [
        ([A, B.replace(b"admin-1", b"admin-2"), C], "hash-mismatch", 2),
        ([A, B, C.replace(b"three", b"four")], "hash-mismatch", 3),
        ([A.replace(b".000000Z", b".000001Z"), B, C], "hash-mismatch", 1),
        ([A, chain_of("one", "forged")[1], C], "hash-mismatch", 3),
        ([B, C], "out-of-sequence", 1),
        ([A, C], "out-of-sequence", 2),
        ([A, C, B], "out-of-sequence", 2),
        ([A, A, B, C], "out-of-sequence", 2),
        ([A, B, C[:40]], "not-an-entry", 3),
        ([A.replace(b'{"seq"', b'{"actor":"admin-2","seq"')], "not-an-entry", 1),
        ([A.replace(b'{"seq"', b'{"note":"approved","seq"')], "not-an-entry", 1),
        ([A.replace(b'"seq":1', b'"seq":"1"')], "not-an-entry", 1),
        ([A.replace(b"000Z", b"000")], "not-an-entry", 1),
        ([A.decode().encode("utf-16")], "not-an-entry", 1),
        ([b"[" * 100_000], "not-an-entry", 1),
        ([], "truncated", None),
    ],
)
def test_a_changed_export_is_broken_at_its_line(lines, reason, line):
    assert verify(lines) == [(reason, line)]


def test_an_endless_line_is_refused():
    result = tagwarden("audit", "verify", "-", stdin=b" " * (chain.MAX_LINE + 1) + A)
    assert (result.code, "standard input:1: " in result.out, "16 MiB" in result.out) == (1, True, True)


def test_only_a_head_kept_elsewhere_exposes_a_cut_or_a_rewritten_chain():
    cut, rewritten = [A, B], chain_of("one", "forged", "three", "four")
    assert verify(cut) == verify(rewritten) == []
    assert verify(cut, "--head", head_of(C)) == [("truncated", None)]
    assert verify(rewritten, "--head", head_of(A), "--head", head_of(C)) == [("rewritten", 3)]


def test_a_server_is_not_taken_at_its_word(serve, monkeypatch):
    server = serve(lambda _: Response(200, A + B, {chain.HEAD_HEADER: head_of(C)}))
    monkeypatch.setenv("TAGWARDEN_SERVER", server.url)
    monkeypatch.setenv("TAGWARDEN_TOKEN", "token")
    result = tagwarden("audit", "verify")
    assert (result.code, "ends at entry 2, but its database records entry 3" in result.out) == (1, True)


def test_what_cannot_be_checked_is_no_finding(tmp_path):
    settings = tmp_path / "tagwarden.yaml"
    settings.write_text("state: state\n")
    for arguments, cause in (
        ([tmp_path / "missing.jsonl"], "No such file"),
        (["-", "--head", "3:abc"], "SEQ:HASH"),
        (["-c", settings], "there is no database"),
    ):
        result = tagwarden("audit", "verify", *arguments)
        assert (result.code, cause in result.err) == (2, True)
    assert list(tmp_path.iterdir()) == [settings]


async def test_a_database_is_verified_and_exported_with_no_server(books, monkeypatch):
    monkeypatch.setattr(log, "BATCH", 2)
    await books.note("one", "zwölf \0 \U0001f511", "three", "four", "five")

    async def run(*arguments):
        return await asyncio.to_thread(
            tagwarden, "audit", *arguments, "-c", books.settings_file, "-o", "json"
        )

    async def after(*statements):
        async with books.store.connect() as connection, connection.begin():
            for statement in statements:
                await connection.exec_driver_sql(statement)
        return [problem["reason"] for problem in (await run("verify")).json["problems"]]

    lines = (await run("export")).out.encode().splitlines(keepends=True)
    assert (len(lines), verify(lines)) == (5, [])
    assert list(map(json.loads, lines)) == (await books.get("/audit"))["items"]

    on_sqlite = books.store.engine.dialect.name == "sqlite"
    guards = (
        ["journal_refuses_update", "journal_refuses_delete"] if on_sqlite else ["journal_refuses ON journal"]
    )
    assert await after(*(f"DROP TRIGGER {guard}" for guard in guards)) == []
    assert await after("DELETE FROM journal WHERE seq = 5") == ["truncated"]
    assert await after("UPDATE journal_head SET seq = 4") == ["rewritten"]
    assert await after("UPDATE journal SET actor = 'admin-2' WHERE seq = 4") == ["hash-mismatch"]
    assert await after("DELETE FROM journal WHERE seq = 3") == ["out-of-sequence"]
    if on_sqlite:
        assert await after("UPDATE journal SET data = '{' WHERE seq = 2") == ["not-an-entry"]
