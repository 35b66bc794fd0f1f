"""Viterbi search over a left-to-right chain, with pauses between its states and a filler at each end.

A filler takes whatever is said before or after the chain. The search knows no Gaussians.
"""

import numpy as np

from sayso.dsp.arrays import Floats, Ints, joined
from sayso.dsp.kernel import kernel

PAUSE, FILLER = -1, -2
PAUSE_COST = 4.0  # paid on leaving speech for a pause
FILLER_COST = 30.0  # paid for each filler that is used
_IMPOSSIBLE = -1e30


class Viterbi:
    """One pass, advanced as frames arrive. Every state takes at least one frame.

    Inside, node 2k + 1 is the pause before state k and node 2k + 2 is state k. The first node is the opening filler,
    and the last two are the closing pause and the closing filler.
    """

    def __init__(self, states: int) -> None:
        self._scores = _start(states)
        self._moves: list[Ints] = []

    def advance(self, speech: Floats, pause: Floats, filler: Floats | None = None) -> None:
        """Take in frames by their log-likelihoods in each state (frames, states), in a pause and in a filler."""
        filler = np.full_like(pause, _IMPOSSIBLE) if filler is None else filler
        self._moves.append(_advance(self._scores, speech, pause, filler))

    @property
    def best(self) -> float:
        """The log-likelihood of the best path through every state."""
        return float(max(self._scores[-3:].tolist()))

    @property
    def shortfall(self) -> float:
        """How far the best path through every state trails the best path of any length: 0 at the phrase's end."""
        return float(self._scores.max()) - self.best

    @property
    def has_left_the_chain(self) -> bool:
        """Whether the best path through every state is past the last one."""
        return bool(self._scores[-3] < self._scores[-2:].max())

    def path(self) -> Ints | None:
        """Each frame's state, PAUSE or FILLER, on the best path through every state. None if the frames are too few."""
        node = len(self._scores) - 3 + int(self._scores[-3:].argmax())
        if self._scores[node] < _IMPOSSIBLE / 2:
            return None
        return _trace_back(joined(self._moves), node)


@kernel
def best_alone(speech: Floats, pause: Floats) -> float:
    """`Viterbi.best` after these frames, with no filler, for other kernels."""
    scores = _start(speech.shape[1])
    _advance(scores, speech, pause, np.full(len(pause), _IMPOSSIBLE, np.float32))
    return float(max(scores[-3], scores[-2]))


@kernel
def _start(states: int) -> Floats:
    scores = np.full(2 * states + 3, _IMPOSSIBLE)
    scores[0], scores[1] = -FILLER_COST, 0
    return scores


@kernel
def _advance(scores: Floats, speech: Floats, pause: Floats, filler: Floats) -> Ints:
    """Update `scores` in place, and return how many nodes back each node's best predecessor lies at each frame."""
    frames, states = speech.shape
    moves = np.zeros((frames, len(scores)), np.uint8)
    for t in range(frames):
        stay, resume, step = scores[-1], scores[-2] - FILLER_COST, scores[-3] - FILLER_COST
        best = max(stay, resume, step)
        moves[t, -1] = (best != stay) * (1 + (best != resume))
        scores[-1] = best + filler[t]
        for state in range(states - 1, -1, -1):
            node = 2 * state + 2
            leave = scores[node] - PAUSE_COST
            moves[t, node + 1] = leave > scores[node + 1]
            scores[node + 1] = max(leave, scores[node + 1]) + pause[t]
            stay, resume, step = scores[node], scores[node - 1], scores[node - 2]
            best = max(stay, resume, step)
            moves[t, node] = (best != stay) * (1 + (best != resume))
            scores[node] = best + speech[t, state]
        moves[t, 1] = scores[0] > scores[1]
        scores[1] = max(scores[0], scores[1]) + pause[t]
        scores[0] += filler[t]
    return moves


@kernel
def _trace_back(moves: Ints, node: int) -> Ints:
    path, last = np.empty(len(moves), np.int64), moves.shape[1] - 1
    for t in range(len(moves) - 1, -1, -1):
        path[t] = PAUSE if node % 2 else FILLER if node in (0, last) else node // 2 - 1
        node -= int(moves[t, node])
    return path
