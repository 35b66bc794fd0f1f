"""The wire messages and the Python clients. Imports neither numpy nor, until `AsyncClient` is asked for, asyncio."""

from typing import TYPE_CHECKING, Any

from sayso.client.audio import load_audio, raw_audio
from sayso.client.blocking import Call, Client
from sayso.client.errors import SaysoError
from sayso.client.plain import to_plain
from sayso.client.replies import Result
from sayso.client.requests import Audio

if TYPE_CHECKING:
    from sayso.client.asynchronous import AsyncCall, AsyncClient

__all__ = [
    "AsyncCall",
    "AsyncClient",
    "Audio",
    "Call",
    "Client",
    "Result",
    "SaysoError",
    "load_audio",
    "raw_audio",
    "to_plain",
]


def __getattr__(name: str) -> Any:
    if name in ("AsyncCall", "AsyncClient"):
        from sayso.client import asynchronous

        return getattr(asynchronous, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
