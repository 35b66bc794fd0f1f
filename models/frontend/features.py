"""From a segment of audio to the feature streams that are aligned and scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sayso.dsp.arrays import RATE, Flags, Floats, Ints, joined
from sayso.dsp.lpcc import Lpcc, with_deltas
from sayso.dsp.segments import DEAD_DB, Segment, Segmentation, Segmenter
from sayso.dsp.spectrum import BANDS, HOP, WINDOW, Mel, log_mel
from sayso.models.frontend.network import Network


class Frames(NamedTuple):
    sound: Floats  # (n, d): what was said; the Viterbi pass runs on these
    speech: Flags  # (n,)
    weight: Floats  # (n,): how far each frame's voice can be trusted, from 0 to 1
    packed_voice: Floats  # (frames with weight, ...): with the hidden layer in place of the wider speaker layer
    start: int  # the first sample of the first frame, in the take


class Voice(NamedTuple):
    """Who said it. These are summed along the Viterbi path."""

    frames: Floats  # (frames with weight, D)
    weight: Floats  # (n,)
    frame_s: float


@dataclass(frozen=True)
class FrontEnd:
    """LPCC alone as in the paper or, with a network, LPCC beside the learned features."""

    hop: int = HOP
    window: int = WINDOW
    network: Network | None = None
    lpcc: Lpcc = field(default_factory=Lpcc)
    mel: Mel = field(default_factory=Mel)
    segmentation: Segmentation = field(default_factory=Segmentation)
    speech_level: float = 0.9  # of the network's estimate of clean loudness, in standard deviations of speech
    least_weight: float = 0.25  # of a frame outside speech, for its voice to be worth computing
    noise_share: float = 0.15  # of a segment's frames, the quietest, from which digital silence is filled in
    least_variety: float = 0.12  # of the first cepstra: bursts of noise or tone keep one spectrum, and speech does not
    energy_share: float = 0.3  # without a network, speech lies this far from the noise floor towards the peak

    def __post_init__(self) -> None:
        usable = (self.hop, self.window) == (HOP, WINDOW) if self.network else 40 <= self.hop <= self.window <= WINDOW
        if not usable:
            raise ValueError("the frame size is out of range")
        if not all(0 <= share < 1 for share in (self.least_weight, self.noise_share, self.energy_share)):
            raise ValueError("a share is out of range")

    @property
    def frame_s(self) -> float:
        return self.hop / RATE

    def segmenter(self) -> Segmenter:
        return Segmenter(self.hop, self.window, self.lpcc, self.segmentation)

    def segments(self, samples: Ints) -> list[Segment]:
        """Of a whole take, in 16 bits."""
        segmenter = self.segmenter()
        return [segment for segment in (*segmenter.feed(samples), segmenter.finish()) if segment and not segment.steady]

    def frames(self, segment: Segment) -> Frames:
        if self.network is None:
            return _lpcc_frames(segment, self.energy_share, self.least_variety)
        spectra = segment.spectra if self.mel == log_mel else self.mel(segment.samples * np.float32(1 / 32768))
        hidden, heads = self.network(_with_comfort_noise(spectra, segment.frames[:, 0], self.noise_share))
        cepstra = np.ascontiguousarray(heads[:, BANDS:-1])
        speech = cepstra[:, 0] > self.speech_level
        # The network's attention falls on vowels; its root lets the consonants' states count as well.
        weight = (1 + np.exp(np.minimum(-heads[:, -1], 30))) ** -0.5
        weight /= weight.max()
        kept = speech | (weight > self.least_weight)
        sound = with_deltas(cepstra, 1)
        packed_voice = np.concatenate([hidden, heads[:, :BANDS], segment.frames[:, 1:], sound], axis=1)[kept]
        return Frames(sound, speech, weight * kept, packed_voice, segment.start)

    def voice(self, segments: Sequence[Frames]) -> Voice:
        frames, weight = joined([each.packed_voice for each in segments]), joined([each.weight for each in segments])
        if self.network is not None:
            frames = self.network.speaker.convolution.replacing(frames, 0.0)
        return Voice(frames, weight, self.frame_s)


def _with_comfort_noise(spectra: Floats, energy: Floats, noise_share: float) -> Floats:
    """Where a phone sent digital silence between words, put back the line's noise, which the network measures by."""
    live = energy > DEAD_DB
    if live.all() or not live.any():
        return spectra
    quiet = energy <= np.quantile(energy[live], noise_share)
    return np.where(quiet[:, None], np.median(spectra[quiet & live], axis=0), spectra)


def _lpcc_frames(segment: Segment, energy_share: float, least_variety: float) -> Frames:
    frames = segment.frames
    floor, peak = np.sort(frames[:, 0])[[len(frames) // 10, -1]]
    speech = frames[:, 0] >= floor + energy_share * (peak - floor)
    spoken = frames[speech]
    static = frames - np.full(len(spoken), 1 / len(spoken), np.float32) @ spoken
    static[:, 0] = (frames[:, 0] - peak) / 10
    first = static[:, 1:5][speech].ravel()
    if first @ first < least_variety**2 * len(first):
        speech[:] = False
    features = with_deltas(static, 2)
    return Frames(features, speech, np.ones(len(frames), np.float32), features, segment.start)
