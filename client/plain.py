"""Messages to and from plain data (maps, lists, text, numbers). msgspec does the checking.

Messages are named tuples, which msgspec would read from lists. On the wire they are maps, so each message type has a
msgspec Struct with the same fields and limits, from which the named tuple is then built.
"""

import re
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin

import msgspec

# Larger numbers are not exact in JSON, and overflow a database's integers. NaN is outside every range.
_ANY_NUMBER = msgspec.Meta(ge=-(2**53), le=2**53)
_MESSAGE_TYPES: dict[type, Any] = {}  # by Struct


class Mismatch(ValueError):
    """Plain data that is not the message it should be. `reason` is the protocol's."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def to_plain(value: Any) -> Any:
    """A message as the maps and lists that msgpack and JSON take."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {name: to_plain(field) for name, field in zip(value._fields, value, strict=True)}
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    return value


def from_plain[Message](kind: type[Message], value: Any, name: str, *, strict: bool, base64: bool = False) -> Message:
    """Build a message, or raise Mismatch, which calls it `name`.

    `strict` is for requests: it refuses unknown fields and unbounded numbers. With `base64`, binary data may be text.
    """
    try:
        struct = msgspec.convert(value, struct_type(kind, strict=strict), builtin_types=() if base64 else (bytes,))
    except msgspec.ValidationError as error:
        raise _explain(kind, name, str(error)) from None
    except UnicodeError:
        raise Mismatch("bad_request", f"{name} holds text that is not valid Unicode.") from None
    return cast(Message, _as_message(struct))


def struct_type(kind: Any, *, strict: bool) -> Any:
    """The msgspec Struct for a message type, for example to generate a JSON schema."""
    return _struct_type(kind, strict)


@cache
def _struct_type(kind: Any, strict: bool) -> Any:
    fields = [
        (field, _field_type(annotation, strict), kind._field_defaults.get(field, msgspec.NODEFAULT))
        for field, annotation in kind.__annotations__.items()
    ]
    documented = {} if kind.__doc__.startswith(f"{kind.__name__}(") else {"__doc__": kind.__doc__}
    struct = msgspec.defstruct(
        kind.__name__, fields, module=kind.__module__, namespace=documented, forbid_unknown_fields=strict
    )
    _MESSAGE_TYPES[struct] = kind
    return struct


def _field_type(annotation: Any, strict: bool) -> Any:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        base, limit = parts
        choices = (limit.extra or {}).get("choices")
        return Annotated[Literal[choices] if choices else _field_type(base, strict and base not in (int, float)), limit]
    if origin is Union:
        return reduce(or_, (_field_type(part, strict) for part in parts))
    if origin is not None:
        return origin[tuple(_field_type(part, strict) for part in parts)]
    if hasattr(annotation, "_fields"):
        return _struct_type(annotation, strict)
    return Annotated[annotation, _ANY_NUMBER] if strict and annotation in (int, float) else annotation


def _as_message(value: Any) -> Any:
    if kind := _MESSAGE_TYPES.get(type(value)):
        return kind._make(map(_as_message, msgspec.structs.astuple(value)))
    return list(map(_as_message, value)) if type(value) is list else value


def _explain(kind: Any, name: str, error: str) -> Mismatch:
    """Put msgspec's "Expected `str` of length <= 128 - at `$.speaker`" in terms of the request and its limit."""
    located = re.fullmatch(r"(.*) - at `\$((?:\.(\w+))[\w.\[\]]*)`", error, re.DOTALL)
    problem, path, field = located.groups() if located else (error, "", "")
    limit = _limit_of(kind.__annotations__.get(field), path.count("["))
    if limit is not None and limit.description and not re.match(r"Expected `[^`]*`, got|Object", problem):
        return Mismatch((limit.extra or {}).get("reason", "bad_request"), f"{limit.description[:-1]} ({name}{path}).")
    hint = f" It takes {', '.join(kind._fields) or 'none'}." if "unknown field" in problem and not path else ""
    return Mismatch("bad_request", f"{name}{path}: {problem:.100}.{hint}")


def _limit_of(annotation: Any, depth: int) -> msgspec.Meta | None:
    """The limit on a field, or on its items if `depth` is 1."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated and not depth:
        return cast(msgspec.Meta, parts[1])
    return _limit_of(parts[0], depth - (origin is list)) if parts else None
