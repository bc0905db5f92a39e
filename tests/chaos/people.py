"""Publishers and approvers, who keep their own record of what they did."""

import threading
import time
from contextlib import suppress
from itertools import count, cycle
from random import Random

import httpx

from tests.chaos.evidence import Release, Vote
from tests.support.modules import push_module
from tests.support.world import BROKEN, may, token_of

MODULES = ("cart", "search", "mail")
RESOURCES = ("pods", "services", "configmaps", "endpoints")
# The only permission that the approvers refuse.
FORBIDDEN = "secrets"


class Publisher:
    def __init__(self, host, number):
        self.host, self.releases = host, []
        # Held while the registry is down: it is Tagwarden that is on trial, not the publisher.
        self.turn = threading.RLock()
        self._random, self._patches = Random(f"releases {number}"), count(1)
        self._reads = {module: frozenset(RESOURCES[:1]) for module in MODULES}
        for module in MODULES:
            self._push(module, "1.0.0", self._reads[module])

    def release_any(self):
        with self.turn:
            kinds, weights = ("harmless", "risky", "refused", "broken"), (5, 4, 1, 1)
            self.release(self._random.choices(kinds, weights)[0])

    def release(self, kind):
        with self.turn:
            module = self._random.choice(MODULES)
            if kind == "risky":
                gain = self._random.choice(sorted({*RESOURCES} - self._reads[module]))
                self._reads[module] = frozenset({gain, self._random.choice(RESOURCES)})
            reads = self._reads[module] | ({FORBIDDEN} if kind == "refused" else set())
            self._push(module, f"1.0.{next(self._patches)}", reads, kind)

    def _push(self, module, version, reads, kind="harmless"):
        objects = may("get", "pods")
        objects[1]["rules"][0]["resources"] = sorted(reads)
        options = BROKEN if kind == "broken" else {}
        digest = push_module(f"{self.host}/chaos/{module}", version, objects, **options)
        self.releases.append(Release(module, version, digest, reads, kind not in ("broken", "refused")))


class Approvers:
    """Two of them, who look at the queue in turn, each time through either gateway."""

    def __init__(self, ports):
        self.votes = []
        self._turns = cycle((user, port) for port in ports for user in ("security-1", "security-2"))
        self._http = httpx.Client(timeout=10, verify=False)  # Plain HTTP: skip loading CAs.
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()
        self._http.close()

    def _keep_looking(self):
        while not self._stopped.wait(0.4):
            with suppress(httpx.HTTPError):
                self._look(*next(self._turns))

    def _look(self, user, port):
        url, login = f"http://127.0.0.1:{port}/api/v1/updates", {"Authorization": f"Bearer {token_of(user)}"}
        queue = self._http.get(url, params={"state": "pending"}, headers=login).raise_for_status()
        for update in queue.json()["items"]:
            verdict = "reject" if any(FORBIDDEN in p["value"] for p in update["gained"]) else "approve"
            if verdict == "approve":
                # Noted before it is sent: a vote may count even though its answer is lost.
                self.votes.append(Vote(user, update["id"], update["to"]["digest"], time.monotonic()))
            self._http.post(f"{url}/{update['id']}/{verdict}", headers=login)
