"""The table of services, by a destination's `type`."""

from collections.abc import Callable

from tagwarden.pipeline.adapters.chat.apprise_services import AppriseService
from tagwarden.pipeline.adapters.chat.destination import Destination
from tagwarden.pipeline.adapters.chat.slack_api import SLACK_API
from tagwarden.pipeline.adapters.chat.slack_app import SlackApp
from tagwarden.pipeline.adapters.chat.slack_webhook import SlackWebhook
from tagwarden.pipeline.adapters.chat.teams import Teams
from tagwarden.pipeline.adapters.chat.webhook import Webhook
from tagwarden.pipeline.settings.people import NotifySettings
from tagwarden.pipeline.settings.values import reveal


def _url(settings: NotifySettings) -> str:
    return reveal(settings.url) or ""


def _slack(settings: NotifySettings) -> Destination:
    if settings.token and settings.channel:
        return SlackApp(settings.token.get_secret_value(), settings.channel, settings.api or SLACK_API)
    return SlackWebhook(_url(settings))


SERVICES: dict[str, Callable[[NotifySettings], Destination]] = {
    "apprise": lambda settings: AppriseService(_url(settings)),
    "slack": _slack,
    "teams": lambda settings: Teams(_url(settings)),
    "webhook": lambda settings: Webhook(_url(settings), reveal(settings.secret)),
}


def open_destination(settings: NotifySettings) -> Destination:
    """Nothing is sent yet. Raises Refused if the URL or the secret cannot be used."""
    return SERVICES[settings.type](settings)
