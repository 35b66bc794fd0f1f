"""Messages to and from plain data (maps, lists, text, numbers), checked against their annotations."""

import math
from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

Message = TypeVar("Message")
Reader = Callable[[Any, str], Any]  # (value, its name in an error) -> checked value

_DESCRIPTIONS = {str: "text", bytes: "binary data", int: "a whole number", float: "a number", bool: "true or false"}
_LARGEST_NUMBER = 2**53


class Mismatch(ValueError):
    """Plain data that is not the message it should be."""


def to_plain(value: Any) -> Any:
    """A message as the maps and lists that msgpack and JSON take."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {name: to_plain(field) for name, field in zip(value._fields, value, strict=True)}
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    return value


def from_plain(kind: type[Message], value: Any, name: str, *, strict: bool) -> Message:
    """Build a message, or raise Mismatch. Unknown fields are an error if `strict`, and are passed over if not."""
    return cast(Message, _reader(cast(Any, kind), strict)(value, name))


@cache
def _reader(kind: Any, strict: bool) -> Reader:
    if isinstance(kind, UnionType):
        present = _reader(get_args(kind)[0], strict)
        return lambda value, name: None if value is None else present(value, name)
    if get_origin(kind) is list:
        return _list_reader(_reader(get_args(kind)[0], strict))
    if kind in _DESCRIPTIONS:
        return _scalar_reader(kind)
    return _message_reader(kind, strict)


def _scalar_reader(kind: type) -> Reader:
    accepted = (int, float) if kind is float else (kind,)
    is_number = kind in (int, float)

    def read(value: Any, name: str) -> Any:
        if type(value) not in accepted:
            raise Mismatch(f"{name} must be {_DESCRIPTIONS[kind]}")
        if is_number and (math.isnan(value) or abs(value) > _LARGEST_NUMBER):
            raise Mismatch(f"{name} is out of range")
        return value

    return read


def _list_reader(read_item: Reader) -> Reader:
    def read(value: Any, name: str) -> list[Any]:
        if type(value) is not list:
            raise Mismatch(f"{name} must be a list")
        return [read_item(item, f"{name}[{index}]") for index, item in enumerate(value)]

    return read


def _message_reader(kind: Any, strict: bool) -> Reader:
    readers = {field: _reader(kind.__annotations__[field], strict) for field in kind._fields}
    required = [field for field in kind._fields if field not in kind._field_defaults]

    def read(value: Any, name: str) -> Any:
        if type(value) is not dict:
            raise Mismatch(f"{name} must be a map")
        fields = {}
        for field, item in value.items():
            if field in readers:
                fields[field] = readers[field](item, f"{name}.{field}")
            elif strict:
                raise Mismatch(f"{name} has no field {field!r:.40}; it takes {', '.join(readers) or 'none'}")
        for field in required:
            if field not in fields:
                raise Mismatch(f"{name}.{field} is missing")
        return kind(**fields)

    return read
