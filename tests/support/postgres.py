"""A real PostgreSQL."""

import asyncio
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor

import asyncpg

from tagwarden.pipeline.adapters.programs.locate import find_program
from tagwarden.pipeline.adapters.programs.server import LOOPBACK
from tests.support.programs import UnprivilegedServer


class Postgres(UnprivilegedServer):
    name = "postgres"
    stop_signal = signal.SIGINT  # SIGTERM would wait for clients to leave.

    def __init__(self, *, durable=False):
        super().__init__()
        self.durable = durable

    def url(self, database="postgres"):
        return f"postgresql://tagwarden@{LOOPBACK}:{self.port}/{database}"

    def create_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        return name

    def drop_database(self, name):
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def execute(self, statement, database="postgres"):
        async def fetch():
            connection = await asyncpg.connect(self.url(database), ssl=False)
            try:
                return await connection.fetch(statement)
            finally:
                await connection.close()

        with ThreadPoolExecutor(1) as thread:  # The caller may be inside an event loop.
            return thread.submit(asyncio.run, fetch()).result()

    def command(self):
        initdb, data = find_program("initdb").resolve(), self.scratch / "data"
        if not data.exists():
            self.run(initdb, "-D", data, "-U", "tagwarden", "-A", "trust", "-E", "UTF8", "--no-sync")
        return [
            initdb.with_name("postgres"),
            *("-D", data, "-h", LOOPBACK, "-p", str(self.port), "-k", ""),
            f"--fsync={'on' if self.durable else 'off'}",
            "--max_connections=200",
        ]

    def is_ready(self):
        try:
            return bool(self.execute("SELECT 1"))
        except asyncpg.PostgresError:
            return False
