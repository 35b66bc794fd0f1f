"""The default back end's loops. They work on the rows of `Statistics.values`, and check no bounds."""

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.dsp.kernel import kernel


@kernel
def split(raw: Floats, origins: Floats, half_weight_frames: np.float32) -> tuple[Floats, Floats, Floats]:
    takes, (gaussians, width) = len(raw), origins.shape
    weights, means = np.empty((takes, gaussians), np.float32), np.zeros((takes, width), np.float32)
    offsets = np.empty((takes, gaussians, width), np.float32)
    for take in range(takes):
        counts, mean, total = raw[take, 1:], means[take], np.float32(1e-9)
        for g in range(gaussians):
            weights[take, g] = counts[g] / (counts[g] + half_weight_frames)
            total += weights[take, g]
        for g in range(gaussians):
            sums, offset, origin = counts[gaussians + g * width :], offsets[take, g], origins[g]
            scale, share = np.float32(1 / (counts[g] + 1e-9)), weights[take, g] / total
            for d in range(width):
                offset[d] = scale * sums[d] - origin[d]
                mean[d] += share * offset[d]
        for g in range(gaussians):
            for d in range(width):
                offsets[take, g, d] -= mean[d]
    return weights, means, offsets


@kernel
def reduced(
    raw: Floats,
    weights: Floats,
    means: Floats,
    offsets: Floats,
    projected: Floats,
    overall: Floats,
    sound_scales: Floats,
    traits: int,
) -> Floats:
    """The values of each take's reduced statistics, from `split` and the projections of its offsets and its mean."""
    takes, gaussians, size = projected.shape
    width, sound = size + len(sound_scales) + 1, means.shape[1] - len(sound_scales)
    values = np.empty((takes, 1 + gaussians * (1 + width) + overall.shape[1]), np.float32)
    for take in range(takes):
        seconds = values[take, 0] = raw[take, 0]
        for g in range(gaussians):
            weight = values[take, 1 + g] = weights[take, g]
            sums = values[take, 1 + gaussians + g * width :]
            _scale(projected[take, g], weight / _length(projected[take, g]), sums)
            for d in range(len(sound_scales)):
                sums[size + d] = weight * (offsets[take, g, sound + d] + means[take, sound + d]) * sound_scales[d]
            sums[width - 1] = weight * np.log1p(raw[take, g - gaussians])
        last, rest = values[take, -overall.shape[1] :], overall[take, traits:]
        _scale(overall[take, :traits], seconds, last)
        _scale(rest, seconds / _length(rest), last[traits:])
    return values


@kernel
def cues(models: Floats, tests: Floats, gaussians: int, width: int, size: int, traits: int) -> Floats:
    found, last = np.empty((len(models), len(tests), 3), np.float32), 1 + gaussians * (1 + width)
    for m, t in np.ndindex(len(models), len(tests)):
        model, test = models[m], tests[t]
        product = own = said = distance = np.float64(0)
        for g in range(gaussians):
            first, shrink = 1 + gaussians + g * width, 1 / (model[1 + g] + 0.5)
            a, b = model[first : first + size], test[first : first + size]
            product, own, said = product + shrink * dot(a, b), own + shrink * shrink * dot(a, a), said + dot(b, b)
        for d in range(last, last + traits):
            distance += (model[d] / (model[0] + 1e-6) - test[d] / (test[0] + 1e-6)) ** 2
        a, b = model[last + traits :], test[last + traits :]
        found[m, t, 0] = product / np.sqrt(own * said + 1e-12)
        found[m, t, 1] = dot(a, b) / np.sqrt(dot(a, a) * dot(b, b) + 1e-12)
        found[m, t, 2] = np.sqrt(distance / traits)
    return found


@kernel
def differences(models: Floats, tests: Floats, gaussians: int, width: int, size: int) -> tuple[Floats, Floats]:
    shape = len(models), len(tests), gaussians
    sound, timing = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for m, t, g in np.ndindex(shape):
        first, last = 1 + gaussians + g * width + size, gaussians + (g + 1) * width
        own, said = np.float32(1 / (models[m, 1 + g] + 1e-3)), np.float32(1 / (tests[t, 1 + g] + 1e-3))
        a, b, total = models[m, first:last], tests[t, first:last], np.float32(0)
        for d in range(len(a)):
            total += (said * b[d] - own * a[d]) ** 2
        sound[m, t, g], timing[m, t, g] = total / len(a), said * tests[t, last] - own * models[m, last]
    return sound, timing


@kernel
def dot(these: Floats, those: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(these)):
        total += these[i] * those[i]
    return total


@kernel
def _length(vector: Floats) -> np.float32:
    return np.float32(np.sqrt(dot(vector, vector) + 1e-12))


@kernel
def _scale(vector: Floats, factor: np.float32, out: Floats) -> None:
    for i in range(len(vector)):
        out[i] = factor * vector[i]
