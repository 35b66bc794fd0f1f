"""Whether a take holds the words of a voiceprint, from the states of its one alignment.

There are two checks, since an average hides one bad word among many: the phrase as a whole, and its worst stretch.
"""

import numpy as np

from sayso.dsp.arrays import Floats

CHECKS = 2
_STRETCH_STATES = 8  # about a word
_SOUND_NATS, _TIMING_NATS = 2.0, 4.0  # what a unit of each difference counts for beside the alignment's fit
_SQUEEZE_NATS = 12.0
_WORST_SOUND = 11.0


def evidence(fit: Floats | float, sound: Floats, timing: Floats) -> Floats:
    """(models, tests, CHECKS), greater for the right words.

    `fit` is each test's alignment's. `sound` and `timing` (models, tests, states) are each state's mean square
    difference from the voiceprint's, and its difference in log length.
    """
    unlike = _SOUND_NATS * np.minimum(sound, _WORST_SOUND)
    states = timing.shape[-1]
    whole = fit - (unlike + _TIMING_NATS * np.abs(timing)).sum(axis=-1) / states
    # A word that was left out has its states squeezed into a frame each, whatever the caller's pace.
    running = (_SQUEEZE_NATS * (timing - timing.sum(axis=-1, keepdims=True) / states) - unlike).cumsum(axis=-1)
    span = min(_STRETCH_STATES, states)
    stretches = running[..., span - 1 :].copy()
    stretches[..., 1:] -= running[..., :-span]
    return np.stack([whole, stretches.min(axis=-1) / span], axis=-1)
