"""Audio that was sent in another encoding, or at another rate, than the one it is read in."""

from weakref import WeakKeyDictionary

import numpy as np
import soxr

from sayso.daemon.engine.spotting import aligner_for, holds_phrase
from sayso.dsp.arrays import RATE, Floats
from sayso.dsp.kernel import kernel
from sayso.dsp.misreading import misreading
from sayso.dsp.refusal import Refusal
from sayso.dsp.spectrum import BANDS
from sayso.models.frontend.recording import record
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase

_VOWEL_DB, _LEAST_VOWEL_FRAMES = 20.0, 20  # frames this near the peak are vowels
_LOW, _HIGH = (8, 24), (46, 58)  # mel bands: 0.3 to 0.8 kHz, and 2.1 to 3.2 kHz
_ENVELOPE = 0, 8, 16, 24, 32  # the first of each eight bands whose movement is measured
_EMPTY_NATS = 10.0  # a band this far below the other holds nothing
_DEEP_AND_SLOW = 8.5  # the vowels' centre in mel bands, times the nats that their envelope moves in 40 ms
_STRANGER, _STRANGER_IF_NARROW = 1.25, 0.9  # times as far from the world's voices as at twice the speed
_LEAST_PHRASE_S = 0.8  # a shorter one can be found in any speech
_DRAWN_OUT = 2.4  # times the usual length of a phrase's speech, with its pauses

WRONG_RATE = Refusal(
    "wrong_rate",
    "The speech is too slow and deep, as if audio of 16 kHz were read as 8 kHz. State its rate, or resample it.",
)
# A trial list tries one take against many claims.
_faults: WeakKeyDictionary[Take, Refusal | None] = WeakKeyDictionary()
_deep: WeakKeyDictionary[Take, bool] = WeakKeyDictionary()
_faster: WeakKeyDictionary[Take, Take] = WeakKeyDictionary()


def wiring_fault(take: Take) -> Refusal | None:
    """What is sure from the audio alone. No claim is looked at, so the outcome says nothing of a voiceprint."""
    if take not in _faults:
        _faults[take] = _wrong_encoding(take) or (WRONG_RATE if _is_slowed_telephone_speech(take) else None)
    return _faults[take]


def seems_slowed(take: Take, phrase: Phrase) -> bool:
    """Whether a wrong rate explains a rejection. Wideband speech at half speed is too like a deep voice to refuse."""
    if take not in _deep:
        _deep[take] = _signs(take)[1] and _is_stranger_than_faster(take, _STRANGER)
    if _deep[take]:
        return True
    if (
        phrase.free
        or phrase.usual_s < _LEAST_PHRASE_S
        or len(take.speech) * take.world.front_end.frame_s < _DRAWN_OUT * phrase.usual_s
    ):
        return False
    aligner = aligner_for(phrase)
    return aligner.catch_up(_at_twice_the_speed(take).segments) and holds_phrase(aligner) and aligner.shortfall == 0


def _wrong_encoding(take: Take) -> Refusal | None:
    if take.loudest is None or (names := misreading(take.loudest)) is None:
        return None
    return Refusal("wrong_encoding", "The audio seems to be {}, but was read as {}. Check its encoding.".format(*names))


def _is_slowed_telephone_speech(take: Take) -> bool:
    if not (take.segments and _signs(take)[0]):
        return False
    return take.world.front_end.network is None or _is_stranger_than_faster(take, _STRANGER_IF_NARROW)


def _is_stranger_than_faster(take: Take, times: float) -> bool:
    if take.world.front_end.network is None or not (faster := _at_twice_the_speed(take)).segments:
        return False
    return _strangeness(take) > times * _strangeness(faster)


def _at_twice_the_speed(take: Take) -> Take:
    if take not in _faster:
        _faster[take] = record(take.world, soxr.resample(take.samples, 2 * RATE, RATE))
    return _faster[take]


def _signs(take: Take) -> tuple[bool, bool]:
    """Whether the band's upper half is empty, as in telephone speech at half speed; whether it is deep and slow."""
    spectra = max(take.audio, key=lambda segment: segment.peak_db).spectra
    return _signs_in(spectra, np.exp(spectra))


@kernel
def _signs_in(spectra: Floats, power: Floats) -> tuple[bool, bool]:
    totals, centres = np.zeros(len(power), np.float32), np.zeros(len(power), np.float32)
    for t in range(len(power)):
        total = centre = np.float32(0)
        for band in range(BANDS):
            total, centre = total + power[t, band], centre + np.float32(band) * power[t, band]
        totals[t], centres[t] = total, centre / total
    least, vowels = totals.max() * 10 ** (-_VOWEL_DB / 10), 0
    tilt = height = movement = 0.0
    for t in range(len(power) - 2):
        if totals[t] > least:
            vowels, height = vowels + 1, height + centres[t]
            tilt += _level(spectra[t], *_LOW) - _level(spectra[t], *_HIGH)
            for first in _ENVELOPE:
                movement += abs(_level(spectra[t + 2], first, first + 8) - _level(spectra[t], first, first + 8))
    if vowels < _LEAST_VOWEL_FRAMES:
        return False, False
    return tilt / vowels > _EMPTY_NATS, height * movement / (vowels * vowels * len(_ENVELOPE)) < _DEEP_AND_SLOW


@kernel
def _level(spectrum: Floats, first: int, end: int) -> float:
    total = 0.0
    for band in range(first, end):
        total += spectrum[band]
    return total / (end - first)


def _strangeness(take: Take) -> float:
    """How far the take's voice lies from the world's mean."""
    return float(np.linalg.norm(take.departure()) / take.voice.weight[take.speech].sum())
