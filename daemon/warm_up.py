"""Making the kernels ready, so that no caller waits for the compiler."""

import os
from pathlib import Path

from sayso.daemon.engine.wiring import wiring_fault
from sayso.dsp.kernel import can_keep_compiled
from sayso.models.alignment.aligner import align
from sayso.models.alignment.gaussians import Gaussians
from sayso.models.frontend.excerpt import around
from sayso.models.frontend.take import Take
from sayso.models.scoring import replay, word_presence
from sayso.models.scoring.projection import Projection
from sayso.models.scoring.rival_words import least_lead
from sayso.models.scoring.voiceprint import Voiceprint
from sayso.models.world import World


def warm_up(world: World) -> None:
    """Load or compile every kernel that calls and enrolments use."""
    segment = world.warm_up()
    Gaussians.cluster(segment.frames, 1, 1.0)
    fingerprint = replay.extended(b"", segment.spectra)
    replay.was_heard(fingerprint, [fingerprint])
    replay.likeness(fingerprint, fingerprint)
    frames = world.front_end.frames(segment)
    take = Take(world, loudest=segment).plus(segment, frames._replace(speech=frames.weight > 0))
    wiring_fault(take)
    around(take, take.speech)
    take.departure()
    _check_words(take)


def _check_words(take: Take) -> None:
    world, means = take.world, take.segments[0].frames.sound[:2]
    hmm = world.background.custom_hmm(means)
    aligner = align([hmm.gaussians], take.segments)
    alignment, trellis = aligner.result(take.voice), aligner.trellis
    assert alignment is not None
    misfits = word_presence.misfits(alignment.path, trellis.likelihoods, trellis.pause)
    for backend in (scorer.comparison.backend for scorer in world.scorers.values()):
        if isinstance(backend, Projection):
            spoken = backend.reduce_words(alignment.words, [hmm])
            word = Voiceprint.of(world.id, "word", spoken, means)
            states = word_presence.compare_states(backend, [word], spoken, trellis.words, alignment.path)
            word_presence.presence(states, misfits)
            least_lead(world, trellis, alignment.path, [word.phrase], [], states)


def compile_apart(world_file: Path | None) -> None:
    """Fill the cache of kernels from a child process, since the compiler never gives back the 90 MB that it uses.

    Call this before any thread is started.
    """
    if not can_keep_compiled():
        return
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        warm_up(World.load(world_file))
    finally:
        os._exit(0)  # whatever went wrong, the parent will meet it too, and report it
