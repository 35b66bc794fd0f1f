"""Whether the takes of a further phrase are in the voice that an account already has."""

import math
from collections.abc import Sequence

import numpy as np

from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.take import Take
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.population import standardised
from sayso.models.scoring.voiceprint import Voiceprint

# Standardised scores across phrases are low for owner and stranger alike, and both rise with the length of a take.
_BETWEEN_THEM, _A_DOUBLING = 0.4, 0.35  # for takes of a second
# One word says little of its owner saying another, so more is asked the more speech the account has.
_USUAL_ACCOUNT_S, _AN_ACCOUNTS_DOUBLING = 3.0, 0.4


def likeness(voiceprints: Sequence[Voiceprint], takes: Sequence[Take]) -> float:
    """In deviations: above 0 where the owner is likelier than a stranger. Longer enrolments count for more."""
    snr_db, scores = float(np.mean([take.quality.snr_db for take in takes])), []
    for voiceprint in voiceprints:
        phrase = Phrase.of(takes[0].world, [voiceprint])
        spoken = Statistics.stack([phrase.in_any_order(take)[0] for take in takes]).total()
        scored = phrase.score([[voiceprint]], [spoken], snr_db)
        scores.append(standardised(phrase.scorer.calibration, scored.values, scored.conditions)[0])
    seconds = np.clip(np.mean([take.quality.speech_s for take in takes]), 0.4, 2.5)
    enrolled_s = [voiceprint.part.first_s for voiceprint in voiceprints]
    least = _BETWEEN_THEM + _A_DOUBLING * math.log2(seconds)
    least += _AN_ACCOUNTS_DOUBLING * math.log2(np.clip(max(enrolled_s), 1, 8) / _USUAL_ACCOUNT_S)
    return float(np.average(scores, weights=enrolled_s)) - least
