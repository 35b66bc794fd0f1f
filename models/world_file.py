"""The world file: a magic line, a checksum, and msgpack of plain dataclasses and arrays. It holds no code."""

import hashlib
import math
from dataclasses import fields, is_dataclass
from typing import Any

import msgpack
import msgspec
import numpy as np

from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.models.scoring.backend import Backend
from sayso.models.scoring.likelihood import LikelihoodRatio
from sayso.models.scoring.projection import Projection

VERSION = 2
MAX_BYTES = 256 << 20
_MAGIC = b"sayso world\n"
_HALF_PRECISION_FROM = 4096  # elements: large arrays are weights, which do not need more
_DTYPES = ("<f2", "<f4")
_BACKENDS = {backend.__name__: backend for backend in (LikelihoodRatio, Projection)}

# The settings that version 1 left to the code, by class. They are part of that format, and must never change.
_IMPLIED_BY_VERSION_1: dict[str, dict[str, Any]] = {
    "FrontEnd": {
        "lpcc": {"order": 16, "pre_emphasis": 0.95, "noise_correction": 1e-6, "quantisation_power": 1.0},
        "mel": {"bands": 64, "low_hz": 70.0, "high_hz": 3900.0, "fft_size": 512, "power_floor": 1e-9},
        "segmentation": {
            "pause_s": 0.5,
            "longest_s": 6.0,
            "steady_db": 7.0,
            "pause_depth_db": 12.0,
            "deep_pause_db": 22.0,
        },
        "speech_level": 0.9,
        "least_weight": 0.25,
        "noise_share": 0.15,
        "least_variety": 0.12,
        "energy_share": 0.3,
    },
    "Network": {"normalise": {"dynamic_range": 12.0, "noise_offset": 3.0, "scale": 1 / 3}, "context_after": 2},
    "Background": {"blend_temperature": 3.0},
    "Projection": {"traits": 4, "half_weight_frames": 2.0},
}


def pack(root: Any) -> bytes:
    body: bytes = msgpack.packb({"version": VERSION, "root": root}, default=_plain)
    return _MAGIC + hashlib.sha256(body).digest() + body


def name_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest(part: Any) -> str:
    """A name for part of a world, from its content as a file would hold it."""
    return name_of(msgpack.packb(part, default=_plain))


def unpack[Root](kind: type[Root], data: bytes) -> Root:
    start = len(_MAGIC) + 32
    if not data.startswith(_MAGIC) or len(data) > MAX_BYTES:
        raise Refusal("bad_world", "This is not a world file. `sayso world train` makes one.")
    if hashlib.sha256(data[start:]).digest() != data[len(_MAGIC) : start]:
        raise Refusal("bad_world", "The world file is damaged or cut off. Copy or train it again.")
    maps: list[dict[str, Any]] = []

    def finite(plain: dict[str, Any]) -> dict[str, Any]:
        if not all(math.isfinite(value) for value in plain.values() if isinstance(value, float)):
            raise ValueError("a number is not finite")
        maps.append(plain)
        return plain

    try:
        content = msgpack.unpackb(data[start:], object_hook=finite)
        if content["version"] not in (1, VERSION):
            raise Refusal("bad_world", "The world file comes from a newer sayso. Upgrade to use it.")
        if content["version"] == 1:
            for plain in maps:
                plain.update(_IMPLIED_BY_VERSION_1.get(str(plain.get("type")), {}))
        return msgspec.convert(content["root"], kind, dec_hook=_built)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, msgspec.ValidationError) as error:
        raise Refusal("bad_world", f"The world file is malformed: {error}.") from error


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {"type": type(value).__name__} | {f.name: getattr(value, f.name) for f in fields(value)}
    half = value.size >= _HALF_PRECISION_FROM and 1e-2 < np.abs(value).max() < 1e4
    dtype = _DTYPES[not half]
    return [dtype, value.shape, value.astype(dtype).tobytes()]


def _built(kind: Any, plain: Any) -> Any:
    return msgspec.convert(plain, _BACKENDS[plain["type"]], dec_hook=_built) if kind is Backend else _array(*plain)


def _array(dtype: str, shape: list[int], data: bytes) -> Floats:
    if dtype not in _DTYPES:
        raise ValueError("an array's type is unknown")
    array = np.frombuffer(data, dtype).reshape(shape).astype(np.float32)
    if not array.size or not np.isfinite(array).all():
        raise ValueError("an array is empty or not finite")
    return array
