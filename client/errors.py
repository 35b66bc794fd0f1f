"""The error that every client operation raises."""

from collections.abc import Sequence

from sayso.client.replies import TakeReport


class SaysoError(Exception):
    """A request that was refused or not answered: a `reason` for programs and a `message` for people.

    When an enrolment is refused, `takes` holds the report on each take.
    """

    def __init__(self, reason: str, message: str, takes: Sequence[TakeReport] = ()) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message
        self.takes = list(takes)

    def __str__(self) -> str:
        return self.message
