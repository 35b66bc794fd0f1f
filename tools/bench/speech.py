"""The voices that the benchmarks enrol and call with: synthetic ones, or those of a manifest."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from sayso.dsp.arrays import RATE, Floats
from sayso.dsp.refusal import Refusal
from sayso.tools.audio import read_audio
from sayso.tools.lists.tables import read_table
from sayso.tools.simulation.voices import say

MODES = ("phrase", "prompt", "free", "monitor")
PHRASE = "my voice says so"
ENROLMENT_TAKES = 3
SYNTHETIC_VOICES = 10
SYNTHETIC_TAKES = 160

_DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_FREE_SECONDS = 15


@dataclass(frozen=True, eq=False)
class Take:
    phrase: str
    samples: Callable[[], Floats]  # made on demand, since most runs use few


@dataclass(frozen=True)
class Talker:
    enrolment: dict[str, list[Take]]  # by phrase
    calls: list[Take]


@cache
def talkers(mode: str, manifest: Path | None) -> list[Talker]:
    if mode == "monitor":
        return talkers("free", manifest)
    if manifest is None:
        return [_synthetic(mode, voice) for voice in range(SYNTHETIC_VOICES)]
    choose = {"phrase": _longest_phrase, "prompt": _prompts, "free": _free_speech}[mode]
    found = [talker for sessions in _read_sessions(manifest) if (talker := choose(sessions)).calls]
    if len(found) < 2:
        raise Refusal(
            "too_few_takes",
            f"{manifest}: {mode} mode needs two speakers with {ENROLMENT_TAKES} takes to enrol and more to call with.",
        )
    return found


def _synthetic(mode: str, voice: int) -> Talker:
    def take(phrase: str, number: int) -> Take:
        return Take(phrase, partial(say, voice, phrase, number))

    enrolled = {"phrase": [PHRASE], "prompt": _DIGITS, "free": [""]}[mode]
    pick = random.Random(voice)
    said = [" ".join(pick.sample(_DIGITS, 5)) if mode == "prompt" else enrolled[0] for _ in range(SYNTHETIC_TAKES)]
    return Talker(
        {phrase: [take(phrase, number) for number in range(ENROLMENT_TAKES)] for phrase in enrolled},
        [take(phrase, number) for number, phrase in enumerate(said, ENROLMENT_TAKES)],
    )


def _read_sessions(manifest: Path) -> list[list[list[Take]]]:
    """Speakers, their sessions in the file's order, and the takes of each."""
    table = read_table(manifest, ["audio", "speaker", "phrase", "session"])
    speakers: dict[str, dict[str, list[Take]]] = {}
    rows = zip(table.paths("audio"), table.filled("speaker"), table["phrase"], table.filled("session"), strict=True)
    for path, speaker, phrase, session in rows:
        speakers.setdefault(speaker, {}).setdefault(session, []).append(Take(phrase, partial(read_audio, path)))
    return [list(sessions.values()) for sessions in speakers.values()]


def _by_phrase(sessions: list[list[Take]]) -> dict[str, list[Take]]:
    phrases: dict[str, list[Take]] = {}
    for takes in sessions:
        for take in takes:
            phrases.setdefault(take.phrase, []).append(take)
    return phrases


def _is_prompt(phrase: str, phrases: dict[str, list[Take]]) -> bool:
    return " " in phrase and all(len(phrases.get(word, [])) >= ENROLMENT_TAKES for word in phrase.split())


def _longest_phrase(sessions: list[list[Take]]) -> Talker:
    phrases = _by_phrase(sessions)
    usable = [name for name, takes in phrases.items() if len(takes) > ENROLMENT_TAKES and not _is_prompt(name, phrases)]
    phrase = max(usable, key=len, default="")
    takes = phrases[phrase] if phrase else []
    return Talker({phrase: takes[:ENROLMENT_TAKES]}, takes[ENROLMENT_TAKES:])


def _prompts(sessions: list[list[Take]]) -> Talker:
    """One a session: prompts that were spliced from a session's words can share a recording, which is a replay."""
    phrases = _by_phrase(sessions)
    prompts = ([take for take in takes if _is_prompt(take.phrase, phrases)] for takes in sessions)
    calls = [takes[0] for takes in prompts if takes]
    return Talker({word: phrases[word][:ENROLMENT_TAKES] for take in calls for word in take.phrase.split()}, calls)


def _free_speech(sessions: list[list[Take]]) -> Talker:
    def joined(takes: list[Take]) -> Floats:
        return np.concatenate([take.samples() for take in takes])[: _FREE_SECONDS * RATE]

    takes = [Take("", partial(joined, session)) for session in sessions]
    return Talker({"": takes[:ENROLMENT_TAKES]}, takes[ENROLMENT_TAKES:])
