"""The one error that bad input raises."""


class Refusal(Exception):
    """Input that cannot be used: a `reason` for programs, and a `message` that tells a person what to do."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)  # both, so that it can cross to another process
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message
