"""What every operation works with: the settings, the store, and the models in memory."""

import time
from dataclasses import replace

from sayso.daemon.engine.opinion import SecondOpinion
from sayso.daemon.engine.policy import Policy
from sayso.daemon.opinion_model import load_embedder
from sayso.daemon.service.encoders import Encoders
from sayso.daemon.service.population import Population
from sayso.daemon.settings import Settings
from sayso.daemon.store import marks
from sayso.daemon.store.database import Store
from sayso.daemon.store.watched import WatchedVoices
from sayso.dsp.refusal import Refusal
from sayso.models.world import World


class Service:
    def __init__(self, settings: Settings, store: Store, world: World) -> None:
        self.settings = settings
        self.store = store
        self.world = world  # the one for new enrolments
        self.encoders = Encoders(world)
        self.population = Population(store, self.encoders, _second_opinion(settings, store))
        self.watched = WatchedVoices()
        self.started = time.monotonic()
        self.live_calls = 0
        self.population.refresh()

    @property
    def policy(self) -> Policy:
        policy = self.population.policy if self.settings.self_calibrate else Policy()
        return replace(policy, false_accept_rate=self.settings.false_accept_rate)


def _second_opinion(settings: Settings, store: Store) -> SecondOpinion | None:
    """A model that has changed under its name is refused, since the voiceprints' parts are not its own."""
    if not settings.second_opinion:
        return None
    if not settings.self_calibrate:
        raise Refusal(
            "bad_settings", "A second opinion is weighed on the enrolled speakers, so it needs self_calibrate."
        )
    embedder, mark = load_embedder(settings.second_opinion), f"second opinion {settings.second_opinion}"
    with store.writing() as session:
        if (known := marks.read(session, mark).decode()) not in ("", embedder.id):
            raise Refusal(
                "changed_model",
                f"{settings.second_opinion} has changed: its hash was {known[:12]}, and is {embedder.id[:12]}. Put the "
                "old file back or, to move everyone to the new one, give it another name.",
            )
        marks.write(session, mark, embedder.id.encode())
    return SecondOpinion(embedder)
