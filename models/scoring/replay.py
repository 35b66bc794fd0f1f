"""Recognising a take that has been heard before, by the signs of its finest spectral detail.

For each 20 ms and band, a fingerprint keeps whether the level stands above or below its neighbours, and whether that is
clear of the noise: no loudness, no spectral envelope and no phase. Two fresh takes share some of that detail, and a
recording shares most of it with its copies. A call is a replay when most of it was heard before, so a greeting or a
noise that two calls have in common is not enough.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from sayso.dsp.arrays import Floats, Ints
from sayso.dsp.kernel import kernel
from sayso.models.scoring.replay_evidence import Match
from sayso.models.scoring.replay_search import STRETCH_FRAMES, Search, ones

VERSION = b"\x01\0\0\0\0\0\0\0"
MAX_FRAMES = 3000  # a minute
_FRAME_BYTES = 16
_ABOVE_NOISE, _CLEAR_DETAIL = 0.8, 0.3  # nats
_NEAR_BANDS = 12
_LEAST_LOG_ODDS = -2.8  # for one remembered take
_STRICTER_PER_TAKE = 0.9  # times the log of their number, since each is one more chance of a false alarm
_COPIED_AGREEMENT, _COPIED_SHARE = 0.64, 0.65


def extended(fingerprint: bytes, spectra: Floats) -> bytes:
    """`fingerprint` followed by that of these log mel spectra, as far as there is room."""
    limit = len(VERSION) + MAX_FRAMES * _FRAME_BYTES
    if len(fingerprint) >= limit:
        return fingerprint
    noise = np.sort(spectra.T)[:, len(spectra) // 5].copy()
    return ((fingerprint or VERSION) + _bits(spectra, noise).tobytes())[:limit]


def gathered(fingerprints: Iterable[bytes]) -> list[bytes]:
    """Consecutive fingerprints joined into as few as hold them all."""
    joined: list[bytes] = []
    for fingerprint in fingerprints:
        if joined and len(joined[-1]) + len(fingerprint) <= 2 * len(VERSION) + MAX_FRAMES * _FRAME_BYTES:
            joined[-1] += fingerprint[len(VERSION) :]
        else:
            joined.append(fingerprint)
    return joined


def likeness(fingerprint: bytes, other: bytes) -> float:
    """Of any stretch that the two share unchanged."""
    return _best_agreement(*(np.frombuffer(each, np.uint64, offset=len(VERSION)) for each in (fingerprint, other)))


def was_heard(fingerprint: bytes, heard: Sequence[bytes]) -> bool:
    """Whether the call copies one of the takes, even through another line, or is spliced from several."""
    takes = [each[len(VERSION) :] for each in heard if _is_searchable(each)]
    if not takes or not _is_searchable(fingerprint):
        return False
    search = Search(_words(fingerprint[len(VERSION) :]))
    bounds = np.cumsum([0, *map(len, takes)]) // _FRAME_BYTES
    least = _LEAST_LOG_ODDS + _STRICTER_PER_TAKE * math.log(len(takes))
    copied = np.zeros(len(search.weights), np.bool_)
    for index in search.shortlist(_words(b"".join(takes)), bounds):
        match = Match(search, _words(takes[index]))
        copied |= match.agreement > _COPIED_AGREEMENT
        if match.log_odds > least or search.weights @ copied > _COPIED_SHARE * search.total:
            return True
    return False


def _is_searchable(fingerprint: bytes) -> bool:
    return len(fingerprint) >= len(VERSION) + STRETCH_FRAMES * _FRAME_BYTES


def _words(rows: bytes) -> Ints:
    return np.frombuffer(rows, np.uint64).reshape(-1, 2).T.copy()


@kernel
def _bits(spectra: Floats, noise: Floats) -> Ints:
    """(frames, 2): a sign for each band, and a mask of the signs that can be trusted."""
    frames, bands = spectra.shape
    words = np.zeros((frames, 2), np.uint64)
    change, running = np.empty(bands, np.float32), np.zeros(bands + 1, np.float32)
    for t in range(2, frames - 2):
        for band in range(bands):
            around = spectra[t - 2, band] + spectra[t - 1, band] + spectra[t + 1, band] + spectra[t + 2, band]
            change[band] = (4 * spectra[t, band] - around) / 5
        for band in range(bands):
            running[band + 1] = running[band] + change[band]
        signs = mask = np.uint64(0)
        for band in range(1, bands - 1):
            low, high = max(band - _NEAR_BANDS, 0), min(band + _NEAR_BANDS + 1, bands)
            detail = change[band] - (running[high] - running[low]) / (high - low)
            level = spectra[t, band - 1] + spectra[t, band] + spectra[t, band + 1]
            audible = level - noise[band - 1] - noise[band] - noise[band + 1] > 3 * _ABOVE_NOISE
            signs |= np.uint64(audible & (detail > _CLEAR_DETAIL)) << np.uint64(band)
            mask |= np.uint64(audible & (abs(detail) > _CLEAR_DETAIL)) << np.uint64(band)
        words[t, 0], words[t, 1] = signs, mask
    return words


@kernel
def _best_agreement(these: Ints, those: Ints) -> float:
    """At the best offset, agreeing less disagreeing signs, scaled so that one limit suits any length."""
    count, other_count = len(these) // 2, len(those) // 2
    signs, masks = those[0::2].copy(), those[1::2].copy()
    tallies = np.zeros(count + other_count, np.int64)  # signs compared in the high half, disagreements in the low
    for t in range(count):
        sign, mask, shifted = these[2 * t], these[2 * t + 1], tallies[count - t :]
        if mask:
            for u in range(other_count):
                both = mask & masks[u]
                shifted[u] += (ones(both) << 32) + ones(both & (sign ^ signs[u]))
    best = 0.0
    for tally in tallies:
        compared = tally >> 32
        root = np.sqrt(compared + 100.0)
        best = max(best, (compared - 2 * (tally & 0xFFFFFFFF)) / (root * np.sqrt(root)))
    return best
