"""The scores of some speakers' takes against other speakers' voiceprints. A row goes when either speaker does."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import msgpack
import numpy as np
from sqlalchemy import bindparam, delete, func, select

from sayso.daemon.engine.impostor_trials import ImpostorScores
from sayso.daemon.store import speaker_keys
from sayso.daemon.store.database import Session, insert_row
from sayso.daemon.store.schema import impostor_trials as trials
from sayso.daemon.store.schema import speakers, voiceprints
from sayso.daemon.store.speakers import Speaker
from sayso.dsp.refusal import Refusal
from sayso.models.scoring.phrase import TrialGroup

_LABEL = "trial's voices"
_IN_GROUP = (
    trials.c.world == bindparam("world_id"),
    trials.c.kind == bindparam("kind"),
    trials.c.length == bindparam("length"),
)
_ALL = (
    select(*trials.c["world", "kind", "length", "speaker", "claimed", "phrase", "same_words", "takes", "scores"])
    .add_columns(trials.c.opinion, trials.c.sealed, speakers.c.name)
    .join(speakers, speakers.c.id == trials.c.speaker)
    .order_by(trials.c.id)
)
_VERSION = select(func.count(), func.max(trials.c.id))
_ADD = insert_row(trials)
_DROP_OWN = delete(trials).where(*_IN_GROUP, trials.c.speaker == bindparam("owner"), trials.c.phrase == bindparam("of"))
_NEWEST = select(trials.c.id).where(*_IN_GROUP).order_by(trials.c.id.desc()).limit(bindparam("kept"))
_DROP_OLDEST = delete(trials).where(*_IN_GROUP, trials.c.id.not_in(_NEWEST))
_LAST_SPEAKER = select(func.max(speakers.c.id))
_OTHERS = (
    select(speakers.c.name, voiceprints.c.phrase)
    .join(speakers, speakers.c.id == voiceprints.c.speaker)
    .where(voiceprints.c.speaker.between(bindparam("first"), bindparam("last")), speakers.c.id != bindparam("owner"))
    .order_by(voiceprints.c.speaker)
    .limit(bindparam("limit"))
)
_OTHERS_OF_PHRASE = _OTHERS.where(voiceprints.c.phrase == bindparam("of"))


class Row(NamedTuple):
    group: TrialGroup
    speaker: int
    claimed: int
    phrase: str
    scores: ImpostorScores


def version(session: Session) -> tuple[int, int | None]:
    """It changes whenever a row is added or erased."""
    count, newest = session.row(_VERSION)
    return count, newest


def read(session: Session, opinion: str | None = None) -> list[Row]:
    """With the embeddings of this second opinion, where a row has them."""
    rows, key_of = [], cache(partial(speaker_keys.read, session))
    for *group, speaker, claimed, phrase, same_words, takes, data, model, sealed, name in session.rows(_ALL):
        table = np.frombuffer(data, "<f4").reshape(takes, -1)
        embeddings = voices = None
        if sealed:
            with suppress(Refusal):  # a damaged row must not stop the others from counting
                plain = msgpack.unpackb(key_of(speaker, name).unseal(sealed, _LABEL))
                embeddings, voices = (
                    each and np.frombuffer(each, "<f2").reshape(1 + takes, -1).astype(np.float32) for each in plain
                )
        scores = ImpostorScores(
            bool(same_words), table[:, 0], table[:, 1:], embeddings if model == opinion else None, voices
        )
        rows.append(Row(TrialGroup(*group), speaker, claimed, phrase, scores))
    return rows


def replace(
    session: Session,
    group: TrialGroup,
    speaker: Speaker,
    phrase: str,
    against: Mapping[int, ImpostorScores],
    opinion: str | None,
    kept: int,
) -> None:
    """Put a speaker's new trials in place of their earlier ones, and keep the group's newest rows."""
    session.run(_DROP_OWN, **group._asdict(), owner=speaker.id, of=phrase)
    for claimed, scores in against.items():
        plain = [None if each is None else each.astype("<f2").tobytes() for each in (scores.embeddings, scores.voices)]
        session.run(
            _ADD,
            speaker=speaker.id,
            claimed=claimed,
            phrase=phrase,
            world=group.world_id,
            kind=group.kind,
            length=group.length,
            same_words=int(scores.same_words),
            takes=len(scores.raw),
            scores=np.c_[scores.raw, scores.conditions].astype("<f4").tobytes(),
            opinion=opinion,
            sealed=speaker.key(session).seal(msgpack.packb(plain), _LABEL) if any(plain) else None,
        )
    session.run(_DROP_OLDEST, **group._asdict(), kept=kept)


def others(session: Session, speaker: int, phrase: str | None, start: float, limit: int) -> list[tuple[str, str]]:
    """Other speakers' names with one of their phrases, or with this one, going round from a share of the way in."""
    last = int(session.row(_LAST_SPEAKER)[0] or 0)
    statement, named = (_OTHERS, {}) if phrase is None else (_OTHERS_OF_PHRASE, {"of": phrase})
    ranges = (int(start * last) + 1, last), (0, int(start * last))
    found = [session.rows(statement, first=a, last=b, owner=speaker, limit=limit, **named) for a, b in ranges]
    return [*found[0], *found[1]][:limit]
