"""The bounds on webhooks."""

import socket
from contextlib import ExitStack

from tagwarden.workers.gateway import intake
from tagwarden.workers.gateway.limits import MAX_BODY
from tests.support.waiting import wait_until


def test_webhooks_past_a_bound_are_refused_at_once_and_stalled_ones_make_room_again(world, monkeypatch):
    monkeypatch.setattr(intake, "MAX_WEBHOOKS", 3)
    monkeypatch.setattr(intake, "BODY_SECONDS", 3)
    world.start(without=["indexer"])
    assert world.http.post("/hooks/main", content=b"x" * (MAX_BODY + 1)).status_code == 413

    with ExitStack() as stack:
        address = (world.http.base_url.host, world.http.base_url.port)
        stalled = [stack.enter_context(socket.create_connection(address, timeout=30)) for _ in range(3)]
        for connection in stalled:
            connection.sendall(b"POST /hooks/main HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n")
        assert world.api("GET", "/updates").status_code == 200
        refused = world.hook("app", "1.0.0")
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert all(connection.recv(100).startswith(b"HTTP/1.1 408") for connection in stalled)
    wait_until(lambda: world.hook("app", "1.0.0").status_code == 200)
