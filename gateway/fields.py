"""From an HTTP request's path, query and body to one of the protocol's messages."""

import asyncio
import codecs
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from aiohttp import BadContentDispositionHeader, BadContentDispositionParam, BodyPartReader, web
from aiohttp.http_exceptions import HttpProcessingError

from sayso.client import Audio, SaysoError
from sayso.client.plain import Mismatch, from_plain
from sayso.gateway.limits import BODY_SECONDS, check_body_size
from sayso.gateway.routes import Route

MAX_FORM_FIELDS = 100
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"

_MAX_FORM_BYTES = 64 << 10
_MAX_JSON_PUNCTUATION = 10_000  # commas and opening brackets, which bound the objects that parsing makes
_PIECE_BYTES = 64 << 10

Pairs = list[tuple[str, Any]]  # each value is text, or an uploaded file's Audio fields
CountBytes = Callable[[int], None]

# These would copy a peer's bytes to the log, and Python would remember each one.
for _warning in (BadContentDispositionHeader, BadContentDispositionParam):
    warnings.filterwarnings("ignore", category=_warning)


class Shape(NamedTuple):
    item: Any  # the field's type, without `| None` and `list[...]`
    is_list: bool


@cache
def shapes(kind: type) -> dict[str, Shape]:
    found = {}
    for name, hint in get_type_hints(kind).items():
        present = get_args(hint)[0] if get_origin(hint) is Union else hint
        is_list = get_origin(present) is list
        found[name] = Shape(get_args(present)[0] if is_list else present, is_list)
    return found


def takes_audio(kind: type) -> bool:
    return any(shape.item is Audio for shape in shapes(kind).values())


async def read_message(request: web.Request, route: Route, texts: Pairs, count_bytes: CountBytes) -> object:
    """`texts` are the fields in the path and the query. A body is read whatever the method, so none is ignored."""
    check_body_size(request.content_length or 0)
    try:
        async with asyncio.timeout(BODY_SECONDS):
            body = await _read_body(request, route, count_bytes) if request.body_exists else []
    except TimeoutError:
        raise SaysoError("too_slow", f"The body must arrive within {BODY_SECONDS:g} s.") from None
    except (ValueError, RuntimeError, HttpProcessingError, web.RequestPayloadError) as error:
        raise _bad(f"The body is not valid {request.content_type}: {error!s:.200}") from None
    fields = _typed(route.request_kind, texts + body if isinstance(body, list) else texts)
    if isinstance(body, dict):
        if twice := [name for name in fields if body.get(name, fields[name]) != fields[name]]:
            raise _bad(f"{twice[0]!r:.40} has one value in the address and another in the body.")
        fields |= body
    try:
        return from_plain(route.request_kind, fields, route.operation, strict=True, base64=True)
    except Mismatch as error:
        raise SaysoError(error.reason, f"{str(error).rstrip('.')}.") from None


async def _read_body(request: web.Request, route: Route, count_bytes: CountBytes) -> Pairs | dict[str, Any]:
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise SaysoError("bad_content_type", "Send the body uncompressed.")
    if request.content_type == MULTIPART:
        return await _read_parts(request, shapes(route.request_kind), count_bytes)
    body = bytearray()
    async for piece in request.content.iter_any():
        count_bytes(len(piece))
        body += piece
    text = body.removeprefix(codecs.BOM_UTF8).strip()
    # curl and others call a body a form unless they are told otherwise, and no form starts with a brace.
    if request.content_type == "application/json" or text.startswith(b"{"):
        return _parse_json(text or b"{}")
    if request.content_type == FORM and len(text) <= _MAX_FORM_BYTES:
        return list(parse_qsl(text.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FORM_FIELDS))
    raise SaysoError("bad_content_type", f"Send JSON, or {MULTIPART} with each recording as a file (curl -F).")


def _parse_json(text: bytes | bytearray) -> dict[str, Any]:
    if sum(map(text.count, (b",", b"[", b"{"))) > _MAX_JSON_PUNCTUATION:
        raise _bad("The JSON holds too many items. Audio goes in `data` as one base64 text.")
    return msgspec.json.decode(text, type=dict[str, Any])


async def _read_parts(request: web.Request, known: dict[str, Shape], count_bytes: CountBytes) -> Pairs:
    pairs: Pairs = []
    async for part in await request.multipart():
        if not isinstance(part, BodyPartReader) or not part.name or len(pairs) == MAX_FORM_FIELDS:
            raise _bad(f"A form has at most {MAX_FORM_FIELDS} parts, each with a name and none nested.")
        pieces = []
        while not part.at_eof():
            pieces.append(await part.read_chunk(_PIECE_BYTES))
            count_bytes(len(pieces[-1]))
        name, data = part.name.removesuffix("[]"), b"".join(pieces)
        if name in known and known[name].item is Audio:
            pairs.append((name, {"data": data, "suffix": PurePosixPath(part.filename or "").suffix[:16]}))
        elif name in known or name == "channel":
            pairs.append((name, data.decode("utf-8-sig")))
        else:
            pairs.append((name, ""))  # to be refused by its name
    return pairs


def _typed(kind: type, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Forms and addresses hold only text. A list is its name repeated, and `channel` goes to every recording."""
    known = shapes(kind) | ({"channel": Shape(int, is_list=False)} if takes_audio(kind) else {})
    fields: dict[str, Any] = {}
    files = []
    for name, value in pairs:
        item, is_list = known.get(name, Shape(str, is_list=False))
        if item is Audio:
            if isinstance(value, str):
                raise _bad(f"Send {name} as a file in {MULTIPART} (curl -F {name}=@FILE), or as base64 in JSON.")
            files.append(value)
        elif item in (bool, int, float):
            value = _scalar(name, value, item)
        if is_list:
            fields.setdefault(name, []).append(value)
        elif fields.setdefault(name, value) != value:
            raise _bad(f"{name!r:.40} is given twice, and takes one value.")
    if files and "channel" in fields:
        channel = fields.pop("channel")
        for file in files:
            file["channel"] = channel
    return fields


def _scalar(name: str, text: str, kind: type) -> object:
    try:
        return msgspec.convert(text.strip(), kind, strict=False)
    except msgspec.ValidationError:
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise _bad(f"{name} must be {wanted}.") from None


def _bad(message: str) -> SaysoError:
    return SaysoError("bad_request", message)
