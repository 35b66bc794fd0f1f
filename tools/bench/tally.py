"""Counts and checks the replies of a run."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from sayso.client import Result, SaysoError
from sayso.client.replies import Change
from sayso.tools.bench.callers import BYTES_PER_MS, Planned
from sayso.tools.bench.options import Figures


@dataclass
class Tally:
    audio_s: float = 0.0  # sent before each verdict came
    adapted: int = 0
    wrong: int = 0
    missing: int = 0
    reasons: dict[str, Counter[str]] = field(default_factory=dict)  # by kind of call
    waits_s: list[float] = field(default_factory=list)  # from the last chunk to the verdict

    @property
    def calls(self) -> int:
        return sum(reasons.total() for reasons in self.reasons.values())

    def add(self, planned: Planned, answer: Callable[[], Result | list[Change]], sent_bytes: int | None = None) -> None:
        """Count the call that `answer` concludes."""
        seconds = (len(planned.audio) if sent_bytes is None else sent_bytes) / BYTES_PER_MS / 1000
        self.audio_s += seconds
        try:
            result = answer()
        except SaysoError as error:
            reason, is_right = error.reason, error.reason in (planned.must_end_in, "timeout")
            self.missing += reason == "timeout"
        else:
            if isinstance(result, Result):
                reason, is_right = result.reason, _is_right(planned, result, seconds)
                self.adapted += result.adapted
            else:
                reason, is_right = result[-1].reason, _are_right(result, seconds)
        self.wrong += not is_right
        self.reasons.setdefault(planned.kind, Counter())[reason] += 1

    def figures(self) -> Figures:
        return {
            "calls": self.calls,
            **{kind: dict(reasons.most_common()) for kind, reasons in self.reasons.items()},
            "adapted": self.adapted,
            "wrong_replies": self.wrong,
            "missing_replies": self.missing,
        }


def _is_right(planned: Planned, result: Result, seconds: float) -> bool:
    """Whether the reply can be this call's. Whether the voice was judged rightly is a matter of accuracy."""
    accepted = result.decision == "accept"
    return (
        (result.reason == planned.must_end_in if planned.must_end_in else result.reason != "abandoned")
        and accepted == (result.reason == "match")
        and (accepted or not result.adapted)
        and (math.isfinite(result.score) if result.score is not None else not accepted)
        and (result.quality is None or result.quality.speech_s <= seconds)
    )


def _are_right(changes: list[Change], seconds: float) -> bool:
    """Whether these can be a monitored call's changes."""
    times = [change.at_s for change in changes]
    in_order = changes[0].state == "listening" and times == sorted(times) and times[-1] <= seconds + 0.01
    return in_order and all((change.state == "verified") == (change.reason == "match") for change in changes)


def timed(action: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def percentiles(name: str, seconds: Sequence[float]) -> Figures:
    if not seconds:
        return {}
    median, high = 1000 * np.quantile(seconds, [0.5, 0.99])
    return {f"{name}_p50_ms": float(median), f"{name}_p99_ms": float(high)}
