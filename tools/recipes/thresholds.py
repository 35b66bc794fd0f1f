"""Self-calibration on a corpus's measuring sets: with few speakers, and with speakers of many languages."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from sayso.daemon.engine.enrolment import enrol
from sayso.daemon.engine.impostor_trials import impostor_scores, probes
from sayso.daemon.engine.policy import ATTEMPT_SHARES, Policy
from sayso.daemon.engine.self_calibration import calibrated
from sayso.dsp.arrays import RATE, Floats
from sayso.models.frontend.recording import record
from sayso.models.scoring.phrase import Phrase, TrialGroup
from sayso.models.scoring.population import Pair
from sayso.models.world import World
from sayso.tools.audio import read_audio
from sayso.tools.lists.tables import read_table
from sayso.tools.recipes.corpus import markdown
from sayso.tools.scoring.population import Member, Population
from sayso.tools.simulation.lines import Lines

_SIZES, _DRAWS, _RATE = (5, 10, 20), 30, 0.01
_LANGUAGES, _EACH_LANGUAGE = 10, 16


class Account(NamedTuple):
    speaker: str
    phrase: str
    takes: list[Floats]
    calls: list[list[Floats]]  # the attempts of each
    language: str = ""


class Outcome(NamedTuple):
    """One call against one account."""

    claimed: int
    phrase: Phrase
    is_genuine: bool
    shares_language: bool
    attempts: Pair | None  # None if none could be scored

    def passes(self, policy: Policy, levels: Sequence[float]) -> bool:
        if self.attempts is None:
            return False
        scores, voices = self.attempts.scores, self.attempts.voices
        if voices and (centre := policy.centre(self.phrase)):
            scores = scores + voices.weights * centre.change(voices.vectors[0], voices.vectors[1:])
        return any(map(float.__ge__, scores.tolist(), levels, strict=False))


def reproduce(corpus: Path) -> Iterator[str]:
    yield "Calls by voice alone at a setting of 1%: owners turned away / impostors accepted, in %\n"
    header = ["set", "the model's own threshold", *(f"{size} speakers" for size in _SIZES), "all", "same language"]
    sets = {path.stem: _accounts(path) for path in sorted(corpus.glob("sets/*.tsv"))} | {"mixed": common_voice(corpus)}
    yield markdown(header, ([name, *_row(accounts)] for name, accounts in sets.items()))


def _row(accounts: Sequence[Account]) -> list[str]:
    pairs, outcomes = _trials(World.builtin(), accounts)
    rng, speakers = np.random.default_rng(0), sorted({account.speaker for account in accounts})

    def rates(enrolled: Sequence[str], by_population: bool = True, same_language: bool = False) -> tuple[float, float]:
        kept = {number for number, account in enumerate(accounts) if account.speaker in enrolled}
        among = {g: [p for p in own if kept.issuperset(p[:2])] for g, own in pairs.items() if by_population}
        policy = calibrated(Policy(_RATE), among)
        levels = {g: [policy.standardised_threshold(g, _RATE * share) for share in ATTEMPT_SHARES] for g in pairs}
        passed: dict[bool, list[bool]] = {True: [], False: []}
        for each in outcomes:
            if each.claimed in kept and (each.shares_language or not same_language):
                passed[each.is_genuine].append(each.passes(policy, levels[each.phrase.group]))
        return 1 - float(np.mean(passed[True])), float(np.mean(passed[False]))

    drawn = [np.mean([rates(rng.permutation(speakers)[:size].tolist()) for _ in range(_DRAWS)], 0) for size in _SIZES]
    columns: list[Iterable[float]] = [
        rates(speakers, by_population=False),
        *drawn,
        rates(speakers),
        rates(speakers, same_language=True),
    ]
    return [f"{100 * missed:.1f} / {100 * admitted:.2f}" for missed, admitted in columns]


def _trials(world: World, accounts: Sequence[Account]) -> tuple[Mapping[TrialGroup, list[Pair]], list[Outcome]]:
    population, outcomes, groups = Population(world), [], set()
    heard = [[[record(world, samples) for samples in call] for call in account.calls] for account in accounts]
    for number, account in enumerate(accounts):
        enrolment = enrol(world, account.phrase, account.takes)
        if (voiceprint := enrolment.voiceprint) is None:
            continue
        population.add(Member(number, voiceprint, probes(enrolment.used, free=not account.phrase)))
        phrase = Phrase.of(world, [voiceprint])
        groups.add(phrase.group)
        for caller, calls in zip(accounts, heard, strict=True):
            for call in calls if caller.phrase == account.phrase else ():
                scores = impostor_scores(
                    phrase, [voiceprint], [take for take in call if take.segments], same_words=True
                )
                attempts = scores and scores.pair(0, number, phrase.text, phrase.scorer)
                outcomes.append(
                    Outcome(number, phrase, caller is account, caller.language == account.language, attempts)
                )
    return {group: population.pairs(group, opponents=len(accounts)) for group in groups}, outcomes


def _accounts(manifest: Path) -> list[Account]:
    table = read_table(manifest, ["audio", "speaker", "role", "call"], ["phrase"])
    takes: dict[tuple[str, str], list[Floats]] = defaultdict(list)
    calls: dict[tuple[str, str], dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    columns = (table[name] for name in ("speaker", "phrase", "role", "call"))
    for path, speaker, phrase, role, call in zip(table.paths("audio"), *columns, strict=True):
        (takes[speaker, phrase] if role == "enroll" else calls[speaker, phrase][call]).append(read_audio(path))
    return [Account(*key, own, list(calls[key].values())) for key, own in takes.items()]


def common_voice(corpus: Path) -> list[Account]:
    """Common Voice's speakers of the commonest languages, through simulated lines. Their last two clips are calls."""
    table = read_table(corpus / "voices.tsv", ["audio", "start", "end", "speaker", "language"])
    clips: dict[tuple[str, str], list[tuple[Path, slice]]] = defaultdict(list)
    columns = (table[name] for name in ("start", "end", "speaker", "language"))
    for path, start, end, speaker, language in zip(table.paths("audio"), *columns, strict=True):
        clips[language, speaker].append((path, slice(int(start), int(end))))
    speakers: dict[str, list[str]] = defaultdict(list)
    for (language, speaker), own in clips.items():
        if speaker.startswith("cv") and sum(span.stop - span.start for _, span in own[:-2]) > 9 * RATE:
            speakers[language].append(speaker)
    lines, rng = Lines([read_audio(path) for path in sorted((corpus / "noise").iterdir())]), np.random.default_rng(0)

    def call(parts: Sequence[tuple[Path, slice]]) -> Floats:
        read = [soundfile.read(path, start=span.start, stop=span.stop, dtype="float32")[0] for path, span in parts]
        return lines.call(np.pad(np.concatenate(read), RATE // 3), rng)

    return [
        Account(name, "", [call(own[:-2][:5])], [[call([clip])] for clip in own[-2:]], language)
        for language in sorted(speakers, key=lambda language: -len(speakers[language]))[:_LANGUAGES]
        for name in speakers[language][:_EACH_LANGUAGE]
        if (own := clips[language, name])
    ]
