"""Settings of who may act, and who is told."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tagwarden.pipeline.domain.events import check_event_pattern
from tagwarden.pipeline.domain.people import Person, Role
from tagwarden.pipeline.settings.values import Name, Secret, Section


class UserSettings(Section):
    name: str = Field(pattern=r"^\w[\w.@+-]{0,127}$")
    token: Secret | None = None
    role: Role = "viewer"
    groups: tuple[str, ...] = ()
    slack: str | None = Field(default=None, pattern=r"^[A-Z0-9]+/[A-Z0-9]+$")
    """The Slack team id and user id, as `T0123/U0456`."""
    aliases: tuple[str, ...] = ()
    """This person's other names, such as a field manager. Nobody approves their own request."""

    @property
    def person(self) -> Person:
        return Person(self.name, self.role, self.groups, self.aliases)


class OidcSettings(Section):
    issuer: str
    client_id: str
    client_secret: Secret
    scopes: tuple[str, ...] = ("openid", "profile", "email")
    name_claim: str = "email"
    groups_claim: str = "groups"
    roles: dict[Role, tuple[str, ...]]
    """The groups that give each role. Someone in none of them cannot sign in."""


class NotifySettings(Section):
    name: Name
    type: Literal["webhook", "slack", "teams", "apprise"]
    url: Secret | None = None
    events: tuple[Annotated[str, AfterValidator(check_event_pattern)], ...] | None = None
    """Event types, with `*` patterns. The default is those that people want to hear of."""
    when: str | None = None
    """A CEL condition on the event."""
    secret: Secret | None = None
    """For webhook: signs each request, as Standard Webhooks describes."""
    token: Secret | None = None
    """For slack: a bot token, in place of `url`. It gives buttons, and messages that stay current."""
    channel: str | None = None
    signing_secret: Secret | None = None
    """For slack: clicks arrive at POST /hooks/slack/<name>."""
    app_token: Secret | None = None
    """For slack: clicks arrive by Socket Mode."""
    api: str | None = None
    """For slack: the Web API's base URL, if not Slack's own."""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.url and not (self.type == "slack" and self.token and self.channel):
            raise ValueError("a destination needs a url (slack may have a token and a channel instead)")
        return self
