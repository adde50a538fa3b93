"""What can go wrong between this process and the API server."""

from dashboard.resources.objects import Json, dig, integer, mappings, text


class ApiError(Exception):
    """The API server refused a request."""

    def __init__(
        self, status: int, reason: str, message: str, causes: list[Json] | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.message = message
        self.causes = causes or []
        self.retry_after = retry_after

    @classmethod
    def from_status(cls, status: Json, code: int = 500, retry_after: float = 0) -> "ApiError":
        code = integer(status.get("code")) or code
        return cls(
            code,
            text(status.get("reason")),
            text(status.get("message")) or f"The API server answered {code}.",
            mappings(dig(status, "details", "causes")),
            retry_after or integer(dig(status, "details", "retryAfterSeconds")) or 0,
        )

    def caused_by(self, reason: str) -> bool:
        return any(cause.get("reason") == reason for cause in self.causes)

    @property
    def unanswered(self) -> bool:
        """Whether the server gave no answer, so that a write may or may not have been made."""
        return self.status in (502, 503, 504)

    @property
    def failed_test(self) -> bool:
        """A JSON patch did not apply. The server does not say which of its operations failed."""
        return self.status == 422 and not self.causes and self.message.startswith("the server rejected our")

    @property
    def lacks_namespace(self) -> bool:
        return self.status == 404 and self.message.startswith("namespaces ")

    @property
    def version_unusable(self) -> bool:
        """The resourceVersion is too old or too new for the server, and only a fresh list helps."""
        return (
            self.status == 410
            or self.caused_by("ResourceVersionTooLarge")
            or "too large resource version" in self.message.lower()
        )


class Unreachable(ApiError):
    """No answer came from the API server. A write may or may not have been made."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(503, "Unreachable", message, retry_after=retry_after)


class Unauthenticated(Unreachable):
    """Nothing was sent, because the credentials cannot be read or renewed."""


class NoCredentials(Exception):
    """Neither a kubeconfig nor a ServiceAccount says which cluster to use."""
