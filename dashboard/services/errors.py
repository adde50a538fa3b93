"""Errors that a service raises when it refuses a request."""


class Refusal(Exception):
    """`status` is a code as in the API server's own Status objects."""

    def __init__(self, status: int, title: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.title = title
        self.message = message
