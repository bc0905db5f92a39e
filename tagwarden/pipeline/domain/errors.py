"""The failures that callers tell apart. Adapters translate their libraries' errors into these."""

from tagwarden.pipeline.domain.problems import Problem


class TagwardenError(Exception):
    """Something could not be done. The message is fit to show a user, and holds no secret."""


class Outage(TagwardenError):
    """An outside system did not answer properly. Try again later: an outage is never a verdict."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class NotFound(TagwardenError):
    """An outside system answered that the thing does not exist."""


class InvalidInput(TagwardenError):
    """A file or a package is wrong. Trying again gives the same result."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))
