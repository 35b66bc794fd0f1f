"""Twilio Media Streams. The ticket is the stream's custom parameter `ticket`."""

import asyncio
import base64
import hmac
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

import msgspec
from aiohttp import WSMsgType, web

from sayso.client import SaysoError
from sayso.client.replies import Progress
from sayso.gateway.context import GATEWAY
from sayso.gateway.limits import FIRST_MESSAGE_SECONDS
from sayso.gateway.logs import log
from sayso.gateway.media.relay import BadMedia, Gap, Media, relay
from sayso.gateway.media.websocket import accepted, end_of
from sayso.gateway.settings import Settings

PATH = "/v1/media/twilio"

_RATE = 8000
_FORMAT = {"encoding": "audio/x-mulaw", "sampleRate": _RATE, "channels": 1}
_LEAST_GAP_MS = 60  # timestamps wander by less
_BEEP = base64.b64encode(bytes.fromhex("3e2b2b3ebeababbe") * 150).decode()  # 150 ms of 1 kHz in µ-law


class _Start(msgspec.Struct, rename="camel"):
    stream_sid: str
    tracks: list[str]
    media_format: dict[str, object]
    custom_parameters: dict[str, str] = {}


class _Frame(msgspec.Struct, gc=False):
    track: str
    timestamp: int  # milliseconds from the start of the stream, sent as text
    payload: bytes


class _Message(msgspec.Struct, gc=False):
    event: str
    media: _Frame | None = None
    start: _Start | None = None


_decode = msgspec.json.Decoder(_Message, strict=False).decode


def add_routes(router: web.UrlDispatcher) -> None:
    router.add_get(PATH, _serve)


def stream_url(public_url: str) -> str:
    """The `url` of the TwiML's <Stream>."""
    return f"wss://{public_url.partition('://')[2].rstrip('/')}{PATH}"


def signature(auth_token: str, url: str) -> bytes:
    """An upgrade has no form, so Twilio signs its URL alone."""
    return base64.b64encode(hmac.digest(auth_token.encode(), url.encode(), "sha1"))


def _check_signature(settings: Settings, request: web.Request) -> None:
    if not settings.public_url or not settings.twilio_auth_token:
        problem = "Twilio is off. Start the gateway with --public-url, and with TWILIO_AUTH_TOKEN set."
    else:
        url = urlsplit(stream_url(settings.public_url))
        # Twilio signs with or without the port, and at times adds a slash.
        host = url.netloc.removesuffix(f":{url.port}")
        forms = [f"wss://{host}{port}{url.path}{end}" for port in ("", f":{url.port or 443}") for end in ("", "/")]
        given = request.headers.get("X-Twilio-Signature", "").encode(errors="replace")
        if any(hmac.compare_digest(given, signature(settings.twilio_auth_token, form)) for form in forms):
            return
        problem = f"X-Twilio-Signature is not that of {url.geturl()} under TWILIO_AUTH_TOKEN."
    log("media_refused", path=PATH, reason="bad_signature", message=problem)
    raise SaysoError("bad_signature", problem)


async def _serve(request: web.Request) -> web.WebSocketResponse:
    async def cue_take(progress: Progress) -> None:
        # Only a <Connect> stream can play audio, and nothing in the stream says which kind it is.
        if progress.takes_needed and start.custom_parameters.get("beep") == "true":
            await socket.send_json({"event": "media", "streamSid": start.stream_sid, "media": {"payload": _BEEP}})

    gateway = request.app[GATEWAY]
    _check_signature(gateway.settings, request)
    async with accepted(request) as socket:
        start = await _read_start(socket)
        # All of Twilio's callers share a few addresses, and the signature has vouched for them: none is rate-limited.
        media = Media(start.custom_parameters["ticket"], "ulaw", _RATE, _audio(socket, start), peer=None)
        await relay(gateway, media, cue_take)
    return socket


async def _read_start(socket: web.WebSocketResponse) -> _Start:
    try:
        async with asyncio.timeout(FIRST_MESSAGE_SECONDS):
            while (start := _decode(await socket.receive_str()).start) is None:
                pass
    except TimeoutError, TypeError, ValueError, RecursionError:
        raise SaysoError("bad_request", "The stream did not begin with Twilio's start message.") from None
    if "ticket" not in start.custom_parameters:
        raise SaysoError("bad_ticket", 'The <Stream> needs <Parameter name="ticket" value="..."/>.')
    return start


async def _audio(socket: web.WebSocketResponse, start: _Start) -> AsyncIterator[bytes | Gap]:
    if "inbound" not in start.tracks:
        raise BadMedia('The stream lacks the caller\'s side. Set track="inbound_track" on the <Stream>.')
    if not _FORMAT.items() <= start.media_format.items():
        raise BadMedia("The stream is not 8 kHz mono µ-law.")
    due_ms = None
    while True:
        received = await socket.receive()
        if received.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
            raise end_of(received)
        try:
            message = _decode(received.data)
        except (ValueError, RecursionError) as error:
            raise BadMedia(f"A message is not one of Twilio's: {error!s:.100}.") from None
        frame = message.media
        if frame is not None and frame.track == "inbound":
            if due_ms is not None and frame.timestamp - due_ms >= _LEAST_GAP_MS:
                yield Gap((frame.timestamp - due_ms) / 1000)
            due_ms = frame.timestamp + len(frame.payload) * 1000 // _RATE
            yield frame.payload
        elif message.event == "stop":
            return
