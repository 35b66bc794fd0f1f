"""The engine's reports on audio, as wire messages."""

from collections.abc import Sequence
from typing import Protocol

from sayso.client.replies import Failure, Quality, TakeReport
from sayso.daemon import enrolment
from sayso.dsp.refusal import Refusal


class Measured(Protocol):
    @property
    def speech_s(self) -> float: ...
    @property
    def snr_db(self) -> float: ...
    @property
    def clipped(self) -> float: ...


def wire_quality(quality: Measured) -> Quality:
    return Quality(float(quality.speech_s), float(quality.snr_db), float(quality.clipped))


def wire_take(take: enrolment.TakeReport) -> TakeReport:
    return TakeReport(bool(take.used), take.reason, take.message, wire_quality(take.quality))


def wire_failure(refusal: Refusal, takes: Sequence[enrolment.TakeReport] = ()) -> Failure:
    return Failure(refusal.reason, refusal.message, [wire_take(take) for take in takes])
