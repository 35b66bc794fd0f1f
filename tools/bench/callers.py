"""Enrols a few voices under many names, and plans calls that give the daemon its real work."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

from sayso.client import SaysoError
from sayso.daemon.settings import Settings
from sayso.daemon.store import copying
from sayso.daemon.store.opening import open_store
from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.tools.audio import encode, wav_bytes
from sayso.tools.bench.process import Daemon
from sayso.tools.bench.speech import Talker

ENCODING = "ulaw"
BYTES_PER_MS = 8

_IMPOSTOR_EVERY = 10
_MATURING_CALLS = 3
_CLONES_AT_ONCE = 1000
_TAKES_TO_OUTLAST_REPLAY_MEMORY = 160  # accepted and failed takes are remembered apart, and both must turn over

Edit = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Planned:
    kind: str
    speaker: str
    phrase: str
    audio: bytes
    encoding: str = ENCODING
    ending: str = "finish"  # or "cancel", or "drop" to fall silent
    is_monitored: bool = False
    is_ungathered: bool = False  # each chunk goes in a frame of its own, as from a client in another language
    must_end_in: str | None = None  # the only right reason; None: any verdict on the audio


def names_needed(voices: list[Talker], calls: int, concurrent: int, *, matured: bool = False) -> int:
    """Enough that no name has two calls at once, or hears a take that the daemon still remembers."""
    takes = max(min(len(voice.calls) for voice in voices) - matured * _MATURING_CALLS, 1)
    return max(2 * concurrent, 0 if takes >= _TAKES_TO_OUTLAST_REPLAY_MEMORY else math.ceil(calls / takes))


def enrolment_files(voice: Talker) -> dict[str, list[bytes]]:
    return {phrase: [wav_bytes(take.samples()) for take in takes] for phrase, takes in voice.enrolment.items()}


def _matured(daemon: Daemon, name: str, voice: Talker) -> Talker:
    """With a few of its calls made. A second opinion is run on every call until a voiceprint has learned from some."""
    for take in voice.calls[:_MATURING_CALLS]:
        daemon.client.verify(name, wav_bytes(take.samples()), take.phrase)
    return replace(voice, calls=voice.calls[_MATURING_CALLS:] or voice.calls)


def _clone(settings: Settings, source: str, names: list[str]) -> None:
    with open_store(settings) as store:
        with store.reading() as session:
            copy = copying.read_speaker(session, source)
        for first in range(0, len(names), _CLONES_AT_ONCE):
            with store.writing() as session:
                for name in names[first : first + _CLONES_AT_ONCE]:
                    copying.write_speaker(session, name, copy._replace(speaker=replace(copy.speaker, name=name)))


class Callers:
    """Speakers in a daemon's store. Each voice is enrolled once, and copied to its other names."""

    def __init__(self, daemon: Daemon, voices: list[Talker], names: int, prefix: str = "speaker") -> None:
        self._prefix = prefix
        self.voices: list[Talker] = []
        self.refused: list[str] = []
        self.count = names
        for voice in voices[:names]:
            name = self._name(len(self.voices))
            try:
                for phrase, files in enrolment_files(voice).items():
                    daemon.client.enroll(name, files, phrase)
                self.voices.append(_matured(daemon, name, voice) if daemon.settings.second_opinion else voice)
            except SaysoError as error:
                if not error.takes:
                    raise
                self.refused.append(error.message)
                if phrase != next(iter(voice.enrolment)):
                    daemon.client.delete(name)
        step = len(self.voices)
        if step < 2:
            raise Refusal("bench_failed", f"Two voices must be enrolled, but one was refused: {self.refused[-1]}")
        for first in range(step):
            _clone(daemon.settings, self._name(first), [self._name(n) for n in range(first + step, names, step)])

    @staticmethod
    def name(number: int, prefix: str = "speaker") -> str:
        return f"{prefix}-{number}"

    def _name(self, number: int) -> str:
        return self.name(number, self._prefix)

    def plan(self, edit: Edit = lambda samples: samples, *, monitored: bool = False) -> Iterator[Planned]:
        """Endless calls, a tenth of them by impostors. Each name calls once, in scattered order, before any again."""
        audio = cache(lambda take: encode(edit(take.samples()), ENCODING))
        stride = next(step for step in count(self.count * 5 // 13) if math.gcd(step, self.count) == 1)
        for index in count():
            turn, number = index // self.count, index * stride % self.count
            own, other = (self.voices[(number + shift) % len(self.voices)] for shift in (0, 1))
            take = own.calls[turn % len(own.calls)]
            if (index + turn) % _IMPOSTOR_EVERY != _IMPOSTOR_EVERY - 1:
                yield Planned("genuine", self._name(number), take.phrase, audio(take), is_monitored=monitored)
            else:
                theirs = other.calls[turn % len(other.calls)]
                phrase = theirs.phrase if other.enrolment.keys() == own.enrolment.keys() else take.phrase
                yield Planned("impostor", self._name(number), phrase, audio(theirs), is_monitored=monitored)
