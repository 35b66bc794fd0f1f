"""Adding an accepted call to a speaker's voiceprints, as the settings allow."""

from collections.abc import Mapping

from sayso.daemon.service.context import Service
from sayso.daemon.store import updates, worlds
from sayso.daemon.store.database import Session
from sayso.daemon.store.speakers import Speaker
from sayso.models.scoring.voiceprint import Update


def learn(
    service: Service,
    session: Session,
    speaker: Speaker,
    learned: Mapping[str, Update],
    score: float,
    now: float,
    *,
    is_moving: bool,
) -> int | None:
    """The update's number, or None if the day's budget is spent. `is_moving`: it adds to a part under a new encoder."""
    settings = service.settings
    if is_moving:
        worlds.keep(session, service.world.id, service.world.data)
    state = "pending" if settings.adapt == "confirm" else "applied"
    return updates.learn(session, speaker, learned, score, now, state, settings.updates_per_day)
