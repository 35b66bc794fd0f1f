"""Line charts as inline SVG."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from statistics import NormalDist

import numpy as np

from sayso.dsp.arrays import Floats
from sayso.tools.evaluation.metrics import Curve

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 460, 12, 340
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]  # told apart with any colour vision
_DET_PERCENTS = [0.01, 0.1, 1, 5, 20, 50, 80]
_HISTOGRAM_BINS = 50

Line = tuple[Floats, Floats]


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]  # the first and the last bound the axis

    @classmethod
    def spanning(cls, title: str, low: float, high: float, least_step: float = 0) -> Axis:
        """About six round ticks."""
        rough = max((high - low) / 7, least_step, 1e-9 * abs(high)) or 1
        power = 10.0 ** np.floor(np.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        first = np.floor(low / step)
        ticks = np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step
        return cls(title, {float(tick): f"{tick + 0:g}" for tick in ticks})

    def place(self, values: Floats | float, start: int, end: int) -> Floats:
        return np.asarray(np.interp(values, [min(self.ticks), max(self.ticks)], [start, end]))


def det_chart(curves: Mapping[str, Curve]) -> str:
    """Both axes are normal deviates, on which Gaussian scores give a straight line."""
    deviates = np.linspace(-5, 5, 501)
    rates = [NormalDist().cdf(deviate) for deviate in deviates]
    ticks = {NormalDist().inv_cdf(percent / 100): f"{percent:g}" for percent in _DET_PERCENTS}
    lines = {
        name: (np.interp(curve.false_accept, rates, deviates), np.interp(curve.miss, rates, deviates))
        for name, curve in curves.items()
    }
    return line_chart("DET curves", Axis("false accepts (%)", ticks), Axis("misses (%)", ticks), lines)


def histogram_chart(groups: Mapping[str, Floats]) -> str:
    """Each group sums to 100%. The rarest scores go to the end bins, so that one outlier cannot flatten the rest."""
    scored = {name: finite for name, scores in groups.items() if len(finite := scores[np.isfinite(scores)])}
    ends = np.array([np.quantile(scores, [0.002, 0.998]) for scores in scored.values()])
    across = Axis.spanning("score", ends.min(), ends.max())
    edges = np.linspace(min(across.ticks), max(across.ticks), _HISTOGRAM_BINS + 1)
    lines = {}
    for name, scores in scored.items():
        shares = 100 * np.histogram(scores.clip(edges[0], edges[-1]), edges)[0] / len(scores)
        lines[name] = (edges.repeat(2), np.pad(shares.repeat(2), 1))
    highest = max(shares.max() for _, shares in lines.values())
    return line_chart("Score histograms", across, Axis.spanning("trials (%)", 0, highest), lines, fill=True)


def trend_chart(title: str, across: str, up: str, lines: Mapping[str, Line]) -> str:
    """Points at whole numbers; those that are not finite are left out."""
    finite = {name: (x[np.isfinite(y)], y[np.isfinite(y)]) for name, (x, y) in lines.items()}
    xs, ys = np.hstack(list(finite.values()))
    if not len(xs):
        return ""
    axes = Axis.spanning(across, xs.min(), xs.max(), least_step=1), Axis.spanning(up, ys.min(), ys.max())
    return line_chart(title, *axes, finite, dots=True)


def line_chart(
    title: str, across: Axis, up: Axis, lines: Mapping[str, Line], fill: bool = False, dots: bool = False
) -> str:
    shapes, legend = _grid(across, up), []
    for (name, (xs, ys)), colour in zip(lines.items(), _COLOURS, strict=False):
        pixels = np.column_stack([across.place(xs, _LEFT, _RIGHT), up.place(ys, _BOTTOM, _TOP)]).round()
        pixels = pixels[np.diff(pixels, axis=0, prepend=np.inf).any(axis=1)]  # a million trials share a few hundred
        points = " ".join(f"{x:g},{y:g}" for x, y in pixels)
        shapes.append(f'<polyline points="{points}" stroke="{colour}" fill="{colour + "22" if fill else "none"}"/>')
        shapes += [f'<circle cx="{x:g}" cy="{y:g}" r="3.5" fill="{colour}"/>' for x, y in pixels if dots]
        legend.append(f'<span><i style="background:{colour}"></i>{escape(name)}</span>')
    return (
        f'<figure><svg viewBox="0 0 480 385" role="img" aria-label="{escape(title)}">{"".join(shapes)}</svg>'
        f"<figcaption>{' '.join(legend)}</figcaption></figure>"
    )


def _grid(across: Axis, up: Axis) -> list[str]:
    shapes = [
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 38}">{escape(across.title)}</text>',
        f'<text transform="translate(14 {(_TOP + _BOTTOM) / 2}) rotate(-90)">{escape(up.title)}</text>',
    ]
    for tick, label in across.ticks.items():
        x = f"{across.place(tick, _LEFT, _RIGHT):.0f}"
        shapes.append(f'<path d="M{x} {_TOP}V{_BOTTOM}"/><text x="{x}" y="{_BOTTOM + 18}">{label}</text>')
    for tick, label in up.ticks.items():
        y = f"{up.place(tick, _BOTTOM, _TOP):.0f}"
        shapes.append(f'<path d="M{_LEFT} {y}H{_RIGHT}"/><text class="up" x="{_LEFT - 6}" y="{y}">{label}</text>')
    return shapes
