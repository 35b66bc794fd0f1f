"""One take's evidence on any number of speakers who share a phrase's HMMs. The policy decides from it."""

from collections.abc import Sequence
from functools import cached_property

from sayso.daemon.engine import one_voice
from sayso.daemon.engine.evidence import Evidence, Words
from sayso.daemon.engine.policy import MESSAGES
from sayso.daemon.engine.spotting import MOST_MISFIT, Occurrence, aligner_for, may_start_late, spot, starts_late
from sayso.dsp.refusal import Refusal
from sayso.models.alignment.aligner import Aligner
from sayso.models.alignment.statistics import Statistics
from sayso.models.frontend.caller import callers_part
from sayso.models.frontend.take import Take
from sayso.models.scoring import word_presence
from sayso.models.scoring.centring import Centre
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.projection import Projection
from sayso.models.scoring.rival_words import least_lead
from sayso.models.scoring.voiceprint import Voiceprint

_FAR_VOICE = -8.5  # the speaker saying other words scores above this about 19 times in 20
_LIKE_THE_OWNER = 0.7  # in the likeness of states
_ABSENT = 100.0  # nats by which any speech, or a part of the phrase, explains the take better than all of it
_ONE_WORD_S = 0.9
_CALIBRATED_SLACK = 3.0  # given to the calibrated word checks where the sharper `word_presence` stands behind them

CUT_OFF = Refusal("cut_off", MESSAGES["cut_off"])

Voiceprints = Sequence[Voiceprint]  # one speaker's, for each word in turn


class Judge:
    def __init__(
        self,
        phrase: Phrase,
        claims: Sequence[Voiceprints],
        vocabularies: Sequence[Voiceprints] = (),
        centre: Centre | None = None,
    ) -> None:
        """For a prompt, `vocabularies` holds each claimed speaker's other words."""
        self._phrase, self._claims, self._centre = phrase, claims, centre
        self._vocabularies = vocabularies or claims

    @cached_property
    def aligner(self) -> Aligner:
        """Made at the first pause, which a live call may never reach."""
        return aligner_for(self._phrase)

    def evidence(self, take: Take) -> list[Evidence]:
        """For each claim, or for none if the take has fewer frames than the phrase has states."""
        return self._of_free_speech(take) if self._phrase.free else self._of_phrase(take)

    def _of_free_speech(self, whole: Take) -> list[Evidence]:
        take = callers_part(whole)
        obstacle = one_voice.in_call(take) if take.segments else one_voice.MUSIC
        take = take if take.segments else whole
        spoken = self._phrase.reduce([take.free()])
        scores = self._phrase.score(self._claims, spoken, take.quality.snr_db, centre=self._centre)
        each_claim = zip(scores.values.tolist(), scores.conditions, strict=True)
        return [Evidence(take, spoken, *each, obstacle=obstacle) for each in each_claim]

    def _of_phrase(self, whole: Take) -> list[Evidence]:
        phrase = self._phrase
        if (found := spot(phrase, whole, self.aligner)) is None:
            return []
        take, alignment = found.take, found.alignment
        spoken = phrase.reduce(alignment.words)
        scores = phrase.score(self._claims, spoken, take.quality.snr_db, alignment.fit, self._centre)
        assert scores.phrase is not None
        obstacle = CUT_OFF if starts_late(found, whole) else None
        fits = alignment.fit >= phrase.scorer.least_fit and self.aligner.shortfall < _ABSENT
        fits &= bool(found.misfits.mean() < MOST_MISFIT)
        evidence, is_late = [], may_start_late(found, whole)
        for number, (score, calibrated) in enumerate(zip(scores.values.tolist(), scores.phrase.tolist(), strict=True)):
            # A custom HMM is one speaker's own, so a very different voice fits it badly whatever it says.
            plausible = (score < _FAR_VOICE and phrase.custom) or fits
            words = self._checked(number, found, spoken, Words(calibrated, plausible, is_late))
            score -= found.search_nats
            evidence.append(Evidence(take, spoken, score, scores.conditions[number], words, alignment.path, obstacle))
        return evidence

    def _checked(self, number: int, found: Occurrence, spoken: list[Statistics], calibrated: Words) -> Words:
        """The calibrated checks of the words, joined by those that need no calibration."""
        claim, backend = self._claims[number], self._phrase.scorer.comparison.backend
        if not isinstance(backend, Projection):
            return calibrated._replace(cut_off=False)
        states = word_presence.compare_states(backend, claim, spoken, found.trellis.words, found.alignment.path)
        score = min(calibrated.score + _CALIBRATED_SLACK, word_presence.presence(states, found.misfits))
        if self._phrase.custom and self._phrase.usual_s < _ONE_WORD_S:
            score = min(score, word_presence.lone_word(states, found.alignment.fit))
        if len(claim) > 1 and score >= 0:  # a prompt that has failed already is not worth the time
            words = [word.phrase for word in claim]
            vocabulary = self._vocabularies[number]
            lead = least_lead(found.take.world, found.trellis, found.alignment.path, words, vocabulary, states)
            score = min(lead, score)
        # Where part of the take is just like the voiceprint, a failure lies in the words and not in the voice.
        ends_well = states.likeness[-len(states.likeness) // 4 :].mean() > _LIKE_THE_OWNER
        return Words(score, calibrated.plausible and not states.has_good_part, bool(calibrated.cut_off and ends_well))
