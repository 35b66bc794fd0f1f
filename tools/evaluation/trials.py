"""Trial, score and enrolment lists, sayso's or Kaldi's, joined into arrays with one entry a trial."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.refusal import Refusal
from sayso.tools.lists.enrolment_list import read_enrolment_list
from sayso.tools.lists.tables import Table, parse_table, read_text

TARGET, IMPOSTOR, WRONG_PHRASE = range(3)
LABELS = {"target": TARGET, "impostor": IMPOSTOR, "nontarget": IMPOSTOR, "wrong-phrase": WRONG_PHRASE}
ACCEPT, REJECT, UNDECIDED = range(3)
DECISIONS = {"accept": ACCEPT, "reject": REJECT, "undecided": UNDECIDED}


@dataclass(frozen=True)
class Names:
    """A column of names: the distinct ones, and each row's place among them."""

    distinct: list[str]
    index: Ints

    @classmethod
    def of(cls, cells: Sequence[str]) -> Names:
        places = {name: place for place, name in enumerate(dict.fromkeys(cells))}
        return cls(list(places), np.array([places[cell] for cell in cells], dtype=np.intp))


@dataclass(frozen=True)
class Trials:
    folder: Path  # of the trial list, to which the segments' names are relative
    models: Names
    segments: Names
    speakers: Names  # the claimed ones; the models, where the list names none
    labels: Ints
    scores: Floats  # -inf where there is none
    decisions: Ints | None
    reasons: Names
    reverse_scores: Floats | None
    updates: Ints | None  # how often the claimed voiceprint was adapted
    takes: dict[str, list[Path]]  # each model's enrolment audio, where the list was given


def read_trials(trials: Path, scores: Path, enrolment: Path | None = None, reverse: Path | None = None) -> Trials:
    listed = _read_list(trials, "label", ["phrase", "speaker"])
    labels = np.array(listed.coded("label", LABELS))
    for name in ("target", "impostor"):
        if LABELS[name] not in labels:
            raise Refusal("too_few_trials", f"{trials} holds no {name} trial, so there are no error rates to measure.")
    scored = _read_scores(scores, listed)
    updates, takes = _read_enrolment(enrolment, listed) if enrolment else (None, {})
    models = Names.of(listed.filled("model"))
    return Trials(
        folder=trials.parent,
        models=models,
        segments=Names.of(listed.filled("audio")),
        speakers=Names.of(listed.filled("speaker")) if any(listed["speaker"]) else models,
        labels=labels,
        scores=_scores(scored),
        decisions=np.array(scored.coded("decision", DECISIONS)) if any(scored["decision"]) else None,
        reasons=Names.of(scored["reason"]),
        reverse_scores=_scores(_read_scores(reverse, listed)) if reverse else None,
        updates=updates,
        takes=takes,
    )


def _read_list(path: Path, value: str, optional: Sequence[str]) -> Table:
    """A table of model, audio and `value`, or Kaldi's form of it: those three to a line, with no header."""
    text, columns = read_text(path), ["model", "audio", value]
    try:
        return parse_table(path, text, columns, optional)
    except Refusal:
        first = text.lstrip().partition("\n")[0].split()
        if len(first) != 3 or not (first[2].casefold() in LABELS or _number(first[2]) is not None):
            raise
    cells, lines = [], []
    for number, line in enumerate(text.split("\n"), 1):
        if fields := line.split():
            if len(fields) != 3:
                raise Refusal("bad_table", f"{path}, line {number}: a Kaldi list has model, segment and {value}.")
            cells += fields
            lines.append(number)
    found = {name: cells[place::3] for place, name in enumerate(columns)}
    return Table(path, found | {name: [""] * len(lines) for name in optional}, lines)


def _read_scores(path: Path, listed: Table) -> Table:
    """One row for each trial, in the trials' order."""
    scored = _read_list(path, "score", ["decision", "reason"])
    if scored["model"] == listed["model"] and scored["audio"] == listed["audio"]:
        return scored
    # A model may meet one recording under several prompts, so repeats of a pair are matched in their order.
    rows: dict[tuple[str, str], list[int]] = {}
    for row, pair in enumerate(zip(scored["model"], scored["audio"], strict=True)):
        rows.setdefault(pair, []).append(row)
    pairs = list(zip(listed["model"], listed["audio"], strict=True))
    left, order = Counter(pairs), []
    for pair, count in left.items():
        if (found := len(rows.get(pair, ()))) != count:
            raise Refusal(
                "bad_table",
                f"{listed.where(pairs.index(pair))}: {path} has {found} scores for {pair[0]!r} and {pair[1]!r}, "
                f"and needs {count}: one for each trial.",
            )
    for pair in pairs:
        order.append(rows[pair][-left[pair]])
        left[pair] -= 1
    columns = {name: [cells[row] for row in order] for name, cells in scored.columns.items()}
    return Table(path, columns, [scored.lines[row] for row in order])


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))  # a score has no thousands, so a comma is decimal
    except ValueError:
        return None


def _scores(table: Table) -> Floats:
    scores = np.array([_number(cell) if cell else -math.inf for cell in table["score"]], dtype=float)
    usable = (np.abs(scores) < 1e100) | np.isneginf(scores)
    if not usable.all():
        row = int(usable.argmin())
        raise Refusal("bad_table", f"{table.where(row)}: the score {table['score'][row]!r} is not a usable number.")
    if not np.isfinite(scores).any():
        raise Refusal("too_few_trials", f"{table.path}: no trial has a score.")
    return scores


def _read_enrolment(path: Path, listed: Table) -> tuple[Ints, dict[str, list[Path]]]:
    """A trial's updates are those of its phrase; for a prompt or an unnamed phrase, the model's most adapted."""
    takes: dict[str, list[Path]] = {}
    by_phrase: Counter[tuple[str, str]] = Counter()
    by_model: dict[str, int] = {}
    for model, phrase, audio, is_update in read_enrolment_list(path):
        takes.setdefault(model, []).append(audio)
        by_phrase[model, phrase] += is_update
        by_model[model] = max(by_model.get(model, 0), by_phrase[model, phrase])
    updates = []
    for trial, (model, phrase) in enumerate(zip(listed["model"], listed["phrase"], strict=True)):
        if model not in takes:
            raise Refusal("bad_table", f"{listed.where(trial)}: {path} does not enrol {model!r}.")
        updates.append(by_phrase.get((model, phrase), by_model[model]))
    return np.array(updates), takes
