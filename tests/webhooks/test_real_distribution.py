from tagwarden.pipeline.adapters.programs.registry import RegistryServer
from tagwarden.pipeline.adapters.registry.client import Blob, Registries
from tagwarden.pipeline.adapters.webhooks.senders import Delivery, HookAuth, authentic, pushes
from tests.support.programs import require
from tests.support.waiting import wait_until


def test_a_real_registrys_notifications_are_authentic_and_give_one_push(serve, tmp_path):
    require("docker-registry")
    hook = serve()

    def deliveries():
        return [Delivery(dict(request.headers), request.query, request.body) for request in hook.requests]

    with RegistryServer(
        tmp_path, notify_url=hook.url, notify_headers={"Authorization": "Bearer s"}
    ) as registry:
        layer = Blob("application/vnd.example", b"content")
        digest = Registries().push(
            f"{registry.host}/team/app", ["1.10"], Blob("application/json", b"{}"), [layer]
        )
        [push] = wait_until(lambda: [push for each in deliveries() for push in pushes("distribution", each)])

    assert (push.host, push.path, push.tag, push.digest) == (registry.host, "team/app", "1.10", digest)
    assert all(authentic("distribution", delivery, HookAuth("s")) for delivery in deliveries())
