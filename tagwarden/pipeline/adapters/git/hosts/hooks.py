"""Push hooks. One only prompts a fetch, so nothing but its branch is read from it."""

from collections.abc import Mapping
from urllib.parse import unquote_to_bytes

from tagwarden.pipeline.adapters.payload import Payload
from tagwarden.pipeline.adapters.webhooks.delivery import Delivery, HookAuth
from tagwarden.pipeline.adapters.webhooks.proofs import is_secret, is_signature

_PUSH_EVENTS = {"X-GitHub-Event": "push", "X-Gitea-Event": "push", "X-Gitlab-Event": "Push Hook"}


def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    """GitHub and Gitea sign the raw body; GitLab sends the secret itself."""
    delivery, auth = Delivery(headers, {}, body), HookAuth(secret)
    return (
        is_signature(delivery.header("X-Hub-Signature-256"), delivery, auth, "sha256=")
        or is_signature(delivery.header("X-Gitea-Signature"), delivery, auth)
        or is_secret(delivery.header("X-Gitlab-Token"), auth)
    )


def pushed_branch(headers: Mapping[str, str], body: bytes) -> str | None:
    """None for tags, pings, other events and bodies that cannot be read."""
    delivery = Delivery(headers, {}, body)
    if not any(delivery.header(name) == push for name, push in _PUSH_EVENTS.items()):
        return None
    if body.startswith(b"payload="):  # GitHub's default content type is a form.
        body = unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))
    ref = Payload.parse(body)["ref"].text
    return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
