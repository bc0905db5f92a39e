"""Signs with the real cosign and a key pair, using none of Sigstore's public services."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tagwarden.pipeline.adapters.programs.locate import find_program

_NO_SERVICES = ["--signing-config", "signing.json", "--trusted-root", "root.json"]
_SIG_TAG = ["--use-signing-config=false", "--tlog-upload=false", "--new-bundle-format=false"]


@dataclass(frozen=True)
class KeyPair:
    folder: Path

    @property
    def public(self):
        return self.folder / "cosign.pub"


def key_pair(folder):
    folder.mkdir(parents=True, exist_ok=True)
    key = KeyPair(folder)
    _cosign(key, "generate-key-pair")
    _cosign(key, "signing-config", "create", "--out", "signing.json")
    _cosign(key, "trusted-root", "create", "--out", "root.json")
    return key


def sign(repository, digest, key, *, style="bundle", login=None):
    """`style` is `bundle`, a referrer, or `sig`, the older tag. `login` is (username, password)."""
    options = {"bundle": _NO_SERVICES, "sig": _SIG_TAG}[style]
    if login:
        options = [*options, "--registry-username", login[0], "--registry-password", login[1]]
    _cosign(key, "sign", "--yes", "--key", "cosign.key", *options, f"{repository}@{digest}")


def attest(repository, digest, key, claim):
    (key.folder / "claim.json").write_text(json.dumps(claim))
    options = ["--predicate", "claim.json", "--type", "https://example.com/scan/v1", *_NO_SERVICES]
    _cosign(key, "attest", "--yes", "--key", "cosign.key", *options, f"{repository}@{digest}")


def _cosign(key, *arguments):
    environment = {"PATH": os.environ["PATH"], "HOME": str(key.folder), "COSIGN_PASSWORD": ""}
    run = subprocess.run(
        [find_program("cosign"), *arguments], cwd=key.folder, env=environment, capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()
