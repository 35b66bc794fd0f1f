"""Reading a listing to its end."""

from collections.abc import Callable, Iterator
from typing import Any


def every(fetch: Callable[..., Any], **filters: Any) -> Iterator[Any]:
    """The items on every page of one of the blocking client's listings."""
    items, after = fetch(**filters)
    yield from items
    while after is not None:
        items, after = fetch(**filters, after=after)
        yield from items
