"""The worlds in memory, and which of them a voiceprint is scored under."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from sayso.daemon.engine.succession import Successors, progress, usable_parts
from sayso.daemon.store import world_repair, worlds
from sayso.daemon.store.database import Session
from sayso.daemon.warm_up import warm_up
from sayso.dsp.refusal import Refusal
from sayso.models.scoring.voiceprint import Part, Voiceprint
from sayso.models.scoring.watchlist import space_of
from sayso.models.world import World

_OLD_WORLDS_IN_MEMORY = 8


class Encoders:
    def __init__(self, world: World) -> None:
        self.current = world
        self._old: dict[str, World] = {}
        self._spaces: dict[bytes, str | None] = {}

    def world(self, session: Session, world_id: str) -> World:
        if world_id == self.current.id:
            return self.current
        world = self._old.get(world_id)
        if world is None:
            world = World.from_bytes(worlds.read(session, world_id))
            if world.id != world_id:
                raise Refusal("store_damaged", f"The stored world {world_id} is damaged. Restore a backup.")
            warm_up(world)
            # Replaced, not changed, because other threads are reading it.
            self._old = dict([*self._old.items(), (world_id, world)][-_OLD_WORLDS_IN_MEMORY:])
        return world

    def choose(self, session: Session, words: Sequence[Voiceprint]) -> tuple[World, list[Voiceprint]]:
        """One world that can score every word, the daemon's own if possible, and the words with those parts in use."""
        for world in self.candidates(session, words):
            chosen = self.under(session, world, words)
            if len(chosen) == len(words):
                return world, chosen
        raise Refusal("mixed_worlds", "These words were enrolled under different models. Ask for a prompt.")

    def candidates(self, session: Session, words: Sequence[Voiceprint]) -> Iterator[World]:
        """The daemon's world, and then the words' own, newest first."""
        yield self.current
        for world_id in dict.fromkeys(word.parts[name].world_id for word in words for name in usable_parts(word)):
            yield self.world(session, world_id)

    def under(self, session: Session, world: World, words: Iterable[Voiceprint]) -> list[Voiceprint]:
        """Those of the words that this world can score, with those parts in use."""
        return [word.using(name) for word in words if (name := self._usable_under(session, world, word))]

    def _usable_under(self, session: Session, world: World, word: Voiceprint) -> str | None:
        return next((name for name in usable_parts(word) if self._fits(session, world, word, word.parts[name])), None)

    def successors(self, session: Session, words: Sequence[Voiceprint]) -> Successors:
        """Those of a call's words that have no usable part like the one that enrolling today would make."""
        if not all(self.current.can_enrol(word.phrase) for word in words):
            return {}
        names = {word: self.successor(session, word) for word in words}
        unfinished = (word for word, name in names.items() if name is None or progress(word, word.parts[name]) < 1)
        return {word.phrase: names[word] for word in unfinished}

    def successor(self, session: Session, word: Voiceprint) -> str | None:
        """The name of the part, finished or not, that is like the one that enrolling today would make."""
        custom = bool(word.phrase) and word.phrase not in self.current.phrases
        alike = (name for name in word.encoded if bool(word.parts[name].states.size) == custom)
        return next((name for name in alike if self._fits(session, self.current, word, word.parts[name])), None)

    def for_prompts(self, session: Session, words: Sequence[Voiceprint]) -> tuple[World, list[str]]:
        """The world under which most of a speaker's words can be scored, and those words."""
        candidates = self.candidates(session, words)
        best: tuple[World, list[str]] = self.current, []
        while len(best[1]) < len(words) and (world := next(candidates, None)):
            usable = [word.phrase for word in self.under(session, world, words)]
            best = (world, usable) if len(usable) > len(best[1]) else best
        return best

    def of_spaces(self, session: Session, spaces: Collection[bytes], besides: World) -> list[World]:
        """A world for each of these spaces of watchlist voices, where the store has one."""
        others = [space for space in spaces if space != space_of(besides)]
        if any(space not in self._spaces for space in others):
            whole = sorted(set(worlds.ids(session)) - set(world_repair.damaged(session)))
            stored = {space_of(World.from_bytes(worlds.read(session, each))): each for each in whole}
            self._spaces = dict.fromkeys(others) | self._spaces | stored | {space_of(self.current): self.current.id}
        return [self.world(session, world_id) for space in others if (world_id := self._spaces[space])]

    def is_current(self, session: Session, world_id: str) -> bool:
        """Whether the daemon's world has every encoder that this one has."""
        return self.world(session, world_id).encoders.items() <= self.current.encoders.items()

    def _fits(self, session: Session, world: World, word: Voiceprint, part: Part) -> bool:
        if part.world_id == world.id:
            return True
        custom = bool(part.states.size)
        return self.world(session, part.world_id).encoder(word.phrase, custom) == world.encoder(word.phrase, custom)
