"""A private nats-server with JetStream."""

import json
import secrets
import socket
from pathlib import Path

from tagwarden.pipeline.adapters.programs.locate import find_program
from tagwarden.pipeline.adapters.programs.server import LOOPBACK, Server


class NatsServer(Server):
    name = "nats-server"

    def __init__(self, store: Path, *, port: int | None = None) -> None:
        super().__init__(port)
        self.store = store.absolute()
        self._token = secrets.token_hex(24)
        self._server_name = f"tagwarden-{secrets.token_hex(4)}"

    @property
    def url(self) -> str:
        """Holds the credential: keep it out of logs."""
        return f"nats://{self._token}@{LOOPBACK}:{self.port}"

    def command(self) -> list[str | Path]:
        config = self.scratch / "nats.conf"
        config.write_text(
            f'listen: "{LOOPBACK}:{self.port}"\n'
            f'server_name: "{self._server_name}"\n'
            f"authorization {{ token: {json.dumps(self._token)} }}\n"
        )
        self.store.mkdir(parents=True, exist_ok=True)
        return [find_program(self.name), "--config", config, "--jetstream", "--store_dir", self.store]

    def is_ready(self) -> bool:
        with socket.create_connection((LOOPBACK, self.port), timeout=2) as connection:
            return self._server_name.encode() in connection.recv(4096)
