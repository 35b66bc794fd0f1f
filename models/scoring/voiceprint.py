"""A speaker's statistics for one phrase, in a named part for each encoder.

The sums are held in fixed point, so that any update can be undone exactly.
"""

import hashlib
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgpack
import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.refusal import Refusal
from sayso.models.alignment.statistics import Statistics
from sayso.models.scoring.fixed_point import UNIT, fixed_point, packed, unpacked

ENROLMENT = "enrolment"  # the part that the speaker first enrolled
OPINION = "opinion-"  # begins the name of a part that holds a second opinion's embeddings
NO_STATES = np.empty((0, 0), np.float32)  # of a part whose HMM is the world's own
# Version 1 is the enrolment part alone, behind a header. Version 2 is msgpack of named parts.
_ONE_PART, _NAMED_PARTS = 1, 2
_VERSION = struct.Struct("<I")
# version, world, takes, updates, Gaussians, width, values, custom states, their features, bytes of phrase
_ONE_PART_HEADER = struct.Struct("<I16s8I")
_UPDATE_HEADER = struct.Struct("<If")


@dataclass(frozen=True, eq=False)
class Part:
    world_id: str  # or the hash of a second opinion's model
    shape: tuple[int, int]  # of the statistics: Gaussians and width
    states: Floats  # the means of a custom HMM's states; otherwise empty
    takes: int  # in `first`
    first: Ints  # the enrolment, or the calls that stand in for one
    current: Ints  # `first` and every update
    enrolled: bool = True  # made from the enrolment's takes, not from later calls

    def __post_init__(self) -> None:
        if len(self.first) <= self.shape[0] * (1 + self.shape[1]) or (self.enrolled and not self.takes):
            raise ValueError("sizes disagree")

    @classmethod
    def of(cls, world_id: str, takes: Sequence[Statistics], states: Floats) -> Self:
        total = np.sum([fixed_point(take) for take in takes], axis=0, dtype="<i4")
        return cls(world_id, (takes[0].gaussians, takes[0].width), states.astype("<f4"), len(takes), total, total)

    @property
    def first_s(self) -> float:
        return float(self.first[0]) * UNIT

    def statistics(self) -> Statistics:
        return Statistics(np.multiply(self.current, UNIT, dtype=np.float32), *self.shape)

    def enrolled_counts(self) -> Floats:
        return np.multiply(self.first[1 : 1 + self.shape[0]], UNIT, dtype=np.float32)

    def emptied(self) -> Self:
        """With its HMM alone, to be filled from calls."""
        return replace(self, takes=0, first=0 * self.first, current=0 * self.first, enrolled=False)

    def plus(self, values: Ints, founding: bool, sign: int = 1) -> Self:
        part = replace(self, current=self.current + sign * values)
        return replace(part, takes=self.takes + sign, first=self.first + sign * values) if founding else part

    def to_plain(self) -> list[Any]:
        learned = packed(change) if (change := self.current - self.first).any() else b""
        states = self.states.shape, self.states.tobytes()
        return [
            bytes.fromhex(self.world_id),
            self.shape,
            states,
            self.takes,
            self.enrolled,
            packed(self.first),
            learned,
        ]

    @classmethod
    def from_plain(cls, plain: Sequence[Any]) -> Self:
        world, (gaussians, width), (shape, means), takes, enrolled, sums, learned = plain
        states, first = np.frombuffer(means, "<f4").reshape(shape).copy(), unpacked(sums)
        current = first + unpacked(learned) if learned else first
        return cls(world.hex(), (gaussians, width), states, takes, first, current, enrolled)


def _read_one_part(data: bytes) -> tuple[str, dict[str, Part], int]:
    _, world, takes, updates, gaussians, width, values, *states_shape, text = _ONE_PART_HEADER.unpack_from(data)
    count = states_shape[0] * states_shape[1]
    states = np.frombuffer(data, "<f4", count, _ONE_PART_HEADER.size).reshape(states_shape).copy()
    sums = np.frombuffer(data, "<i4", 2 * values, _ONE_PART_HEADER.size + states.nbytes).reshape(2, values)
    phrase = data[_ONE_PART_HEADER.size + states.nbytes + sums.nbytes :]
    if len(phrase) != text:
        raise ValueError("sizes disagree")
    return phrase.decode(), {ENROLMENT: Part(world.hex(), (gaussians, width), states, takes, sums[0], sums[1])}, updates


@dataclass(frozen=True, eq=False)
class Update:
    """What one call adds to a voiceprint, by the name of each part."""

    sums: Mapping[str, Ints]
    weight: float = 1.0  # the share of its take that was kept
    founding: frozenset[str] = frozenset()  # the parts for which it stands in for an enrolment take
    started: Mapping[str, Part] = field(default_factory=dict)  # empty parts whose HMMs come from this call

    @classmethod
    def of(cls, take: Statistics, weight: float = 1.0, part: str = ENROLMENT) -> Self:
        return cls({part: fixed_point(take, weight)}, weight)

    def __or__(self, other: Self) -> Self:
        """With another's changes to other parts."""
        sums, started = {**self.sums, **other.sums}, {**self.started, **other.started}
        return replace(self, sums=sums, founding=self.founding | other.founding, started=started)

    def to_bytes(self) -> bytes:
        sums = {name: packed(values) for name, values in self.sums.items()}
        started = {name: part.to_plain() for name, part in self.started.items()}
        body: bytes = msgpack.packb([sums, sorted(self.founding), started])
        return _UPDATE_HEADER.pack(_NAMED_PARTS, self.weight) + body

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with _reading(data, "update") as version:
            weight, body = _UPDATE_HEADER.unpack_from(data)[1], data[_UPDATE_HEADER.size :]
            if version == _ONE_PART:
                return cls({ENROLMENT: np.frombuffer(body, "<i4")}, weight)
            sums, founding, started = msgpack.unpackb(body)
            parts = {name: Part.from_plain(part) for name, part in started.items()}
            return cls({name: unpacked(values) for name, values in sums.items()}, weight, frozenset(founding), parts)


@dataclass(frozen=True, eq=False)
class Voiceprint:
    phrase: str
    parts: Mapping[str, Part]  # oldest first
    updates: int = 0
    in_use: str = ENROLMENT  # the part that a call is scored on. It is chosen for each call, and not stored

    @classmethod
    def of(cls, world_id: str, phrase: str, takes: Sequence[Statistics], states: Floats) -> Self:
        return cls(phrase, {ENROLMENT: Part.of(world_id, takes, states)})

    @property
    def part(self) -> Part:
        return self.parts[self.in_use]

    @property
    def encoded(self) -> list[str]:
        """The names of the parts that a world's encoder made, newest first."""
        return [name for name in reversed(list(self.parts)) if not name.startswith(OPINION)]

    def using(self, name: str) -> Self:
        return replace(self, in_use=name)

    def with_part(self, name: str, part: Part) -> Self:
        return replace(self, parts={**self.parts, name: part})

    def update_from(self, take: Statistics, part: str | None = None) -> Update:
        """An update that weighs no more than half the enrolment, however long the caller spoke."""
        weight = min(1.0, 0.5 * self.parts[ENROLMENT].first_s / float(take.seconds))
        return Update.of(take, weight, part or self.in_use)

    def plus(self, update: Update) -> Self:
        parts, sums = dict(self.parts), dict(update.sums)
        for name, started in update.started.items():
            rivals = [each for each, part in parts.items() if part.world_id == started.world_id]
            if all(each == name and not parts[each].takes for each in rivals):
                parts[name] = started
            else:  # an overlapping call got there first, and these sums are not its HMM's
                sums.pop(name, None)
        for name in sums.keys() & parts.keys():
            parts[name] = parts[name].plus(sums[name], name in update.founding)
        return replace(self, updates=self.updates + 1, parts=parts)

    def minus(self, update: Update) -> Self:
        """A part goes whole with a call that shaped its HMM."""
        parts = {name: part for name, part in self.parts.items() if name not in update.started}
        for name in update.sums.keys() & parts.keys():
            parts[name] = parts[name].plus(update.sums[name], name in update.founding, -1)
        return replace(self, updates=self.updates - 1, parts=parts, in_use=ENROLMENT)

    def as_enrolled(self) -> Self:
        parts = {name: replace(part, current=part.first) for name, part in self.parts.items() if part.enrolled}
        return replace(self, updates=0, parts=parts, in_use=ENROLMENT)

    def before_updates(self) -> Self:
        """With the part in use as it was when it first became usable."""
        return self.with_part(self.in_use, replace(self.part, current=self.part.first))

    @property
    def digest(self) -> str:
        """Of its parts in the layout of version 1, so that a change of format does not change it."""
        digest, text = hashlib.sha256(), self.phrase.encode()
        for part in self.parts.values():
            sizes = part.takes, self.updates, *part.shape, len(part.first), *part.states.shape, len(text)
            header = _ONE_PART_HEADER.pack(_ONE_PART, bytes.fromhex(part.world_id), *sizes)
            digest.update(header + part.states.tobytes() + part.first.tobytes() + part.current.tobytes() + text)
        return digest.hexdigest()[:16]

    def to_bytes(self) -> bytes:
        parts = {name: part.to_plain() for name, part in self.parts.items()}
        body: bytes = msgpack.packb([self.phrase, self.updates, parts])
        return _VERSION.pack(_NAMED_PARTS) + body

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with _reading(data, "voiceprint") as version:
            if version == _ONE_PART:
                return cls(*_read_one_part(data))
            phrase, updates, parts = msgpack.unpackb(memoryview(data)[_VERSION.size :])
            return cls(phrase, {name: Part.from_plain(part) for name, part in parts.items()}, updates)


@contextmanager
def _reading(data: bytes, what: str) -> Iterator[int]:
    """The format's version. Whatever goes wrong in the block becomes a Refusal."""
    try:
        (version,) = _VERSION.unpack_from(data)
        if version not in (_ONE_PART, _NAMED_PARTS):
            raise Refusal("bad_voiceprint", f"The stored {what} is damaged, or comes from a newer sayso.")
        yield version
    except (struct.error, ValueError, TypeError, OverflowError, LookupError, AttributeError) as error:
        raise Refusal("bad_voiceprint", f"The stored {what} is damaged.") from error
