"""Puts a request's names and phrases in the form in which they are stored, and holds the result to its limits."""

from collections.abc import Callable
from typing import Any

from sayso.client.limits import MAX_CONSENT, MAX_NAME, MAX_PHRASE
from sayso.client.plain import Mismatch, from_plain, to_plain
from sayso.client.wire import OPERATIONS
from sayso.daemon.service.names import checked_name, checked_text
from sayso.dsp.refusal import Refusal
from sayso.models.phrase_text import canonical_phrase


def validated[Request](request: Request) -> Request:
    """A field's name means the same in every request, so it alone chooses the stored form."""
    fields = to_plain(request)
    for name in fields.keys() & _STORED_FORMS.keys():
        if isinstance(fields[name], str | list):
            fields[name] = _STORED_FORMS[name](fields[name])
    try:
        return from_plain(type(request), fields, OPERATIONS[type(request)], strict=True)
    except Mismatch as error:
        raise Refusal(error.reason, str(error)) from None


def within(value: int, least: int, most: int, what: str) -> int:
    if not least <= value <= most:
        raise Refusal("bad_request", f"{what} must be from {least} to {most}, not {value}.")
    return value


def _phrase(text: str) -> str:
    return checked_text(canonical_phrase(text), "phrase", MAX_PHRASE)


_STORED_FORMS: dict[str, Callable[[Any], Any]] = {
    "speaker": checked_name,
    "label": lambda label: checked_name(label, "label"),
    "call": lambda name: checked_name(name, "call's name"),
    "phrase": _phrase,
    "vocabulary": lambda words: [_phrase(word) for word in words],
    "consent": lambda text: checked_text(text.strip(), "note of consent", MAX_CONSENT),
    **dict.fromkeys(("after", "actor", "action", "decision"), lambda text: checked_text(text, "filter", MAX_NAME)),
}
