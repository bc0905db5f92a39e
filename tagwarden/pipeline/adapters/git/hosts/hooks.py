"""Push hooks. One only prompts a fetch, so nothing but its branch is read from it."""

import hashlib
import hmac
import json
from collections.abc import Mapping
from urllib.parse import parse_qs

_EVENT_HEADERS = {"x-github-event", "x-gitea-event", "x-gitlab-event"}


def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    """GitHub and Gitea sign the raw body; GitLab sends the secret itself."""
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    expected = {
        "x-hub-signature-256": f"sha256={signature}",
        "x-gitea-signature": signature,
        "x-gitlab-token": secret,
    }
    return bool(secret) and any(
        hmac.compare_digest(value.encode(), expected[name.lower()].encode())
        for name, value in headers.items()
        if name.lower() in expected
    )


def pushed_branch(headers: Mapping[str, str], body: bytes) -> str | None:
    """None for tags, pings, other events and bodies that cannot be read."""
    events = {value for name, value in headers.items() if name.lower() in _EVENT_HEADERS}
    if not events & {"push", "Push Hook"}:
        return None
    try:
        # GitHub's default content type is a form.
        ref = json.loads(parse_qs(body.decode())["payload"][0] if body.startswith(b"payload=") else body)[
            "ref"
        ]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return ref.removeprefix("refs/heads/") if isinstance(ref, str) and ref.startswith("refs/heads/") else None
