"""One take against any number of claims to one phrase: it joins the endpointer, the judge and the policy."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.daemon.engine import policy as rules
from sayso.daemon.engine.endpointing import phrase_has_ended
from sayso.daemon.engine.evidence import Evidence
from sayso.daemon.engine.judge import Judge, Voiceprints
from sayso.daemon.engine.opinion import SecondOpinion
from sayso.daemon.engine.policy import Policy, Thresholds, Verdict
from sayso.daemon.engine.wiring import WRONG_RATE, seems_slowed, wiring_fault
from sayso.dsp.arrays import Floats
from sayso.models.frontend.take import Take
from sayso.models.scoring.fusion import Fusion
from sayso.models.scoring.phrase import Phrase
from sayso.models.scoring.population import expected
from sayso.models.scoring.voiceprint import Update

_NEARLY_ALL = 0.75


class Trial:
    """Give `hear` the take as it grows, until it returns True or the take ends, then ask for each claim's `verdict`."""

    def __init__(
        self, phrase: Phrase, claims: Sequence[Voiceprints], policy: Policy, vocabularies: Sequence[Voiceprints] = ()
    ) -> None:
        self._phrase, self._claims, self._policy = phrase, claims, policy
        self._centre = policy.centre(phrase)
        self._judge = Judge(phrase, claims, vocabularies, self._centre)
        self._findings: dict[int, tuple[Evidence, Thresholds]] = {}
        self._consulted: set[int] = set()
        self._closed = False

    def hear(self, take: Take) -> bool:
        """Whether the rest of the take can be ignored."""
        if not self._phrase.free:
            return bool(take.segments) and phrase_has_ended(self._judge.aligner, take, self._phrase)
        if not take.idle_s and take.quality.speech_s >= rules.EARLY_FREE_SPEECH_S:
            for claim, (evidence, thresholds) in enumerate(self._assess(take)):
                sure = thresholds.sure if self._opinion(claim) else thresholds.strict
                if rules.is_conclusive(evidence, sure):
                    self._findings.setdefault(claim, (evidence, thresholds))
        return len(self._findings) == len(self._claims)

    def verdict(self, claim: int, take: Take) -> Verdict:
        if fault := wiring_fault(take) or take.absence():
            return Verdict(rules.UNDECIDED, fault.reason, fault.message)
        if claim not in self._findings and not self._closed:
            self._findings, self._closed = dict(enumerate(self._assess(take))) | self._findings, True
        if claim not in self._findings:
            return Verdict(
                rules.UNDECIDED, "too_short", rules.MESSAGES["too_short"], None, None, take.quality, take.fingerprint
            )
        self._findings[claim] = self._reconsidered(claim, take)
        verdict = rules.verdict_on(*self._findings[claim], None if self._phrase.free else self._phrase.usual_s)
        lacks_words = verdict.phrase_score is None or verdict.phrase_score < 0
        if verdict.decision == rules.REJECT and lacks_words and seems_slowed(take, self._phrase):  # still a guess
            return replace(verdict, decision=rules.UNDECIDED, reason=WRONG_RATE.reason, message=WRONG_RATE.message)
        return verdict

    def evidence(self, claim: int) -> Evidence | None:
        """What the claim's verdict rests on."""
        return self._findings[claim][0] if claim in self._findings else None

    def updates(self, claim: int) -> dict[str, Update]:
        """What an accepted take may teach each voiceprint: nothing, unless the enrolment alone accepts it too."""
        (evidence, thresholds), words = self._findings[claim], self._claims[claim]
        if not rules.may_learn(evidence, thresholds):
            return {}
        if any(word.updates for word in words):
            enrolment = [word.before_updates() for word in words]
            first = self._phrase.score([enrolment], evidence.spoken, evidence.take.quality.snr_db, centre=self._centre)
            if first.values[0] < self._policy.thresholds(self._phrase, first.conditions)[0].accept:
                return {}
        updates = {word.phrase: word.update_from(spoken) for word, spoken in zip(words, evidence.spoken, strict=True)}
        if opinion := self._policy.opinion:
            for word in filter(opinion.wants, words):
                updates[word.phrase] |= opinion.update(word, opinion.statistics(evidence.take))
        return updates

    def _opinion(self, claim: int) -> tuple[SecondOpinion, Fusion, Floats] | None:
        """With the claimed voice as it hears it. None until it knows both that voice and the population."""
        opinion = self._policy.opinion
        if opinion is None or (fusion := opinion.fusions.get(self._phrase.group)) is None:
            return None
        voice = opinion.voice(self._claims[claim])
        return None if voice is None else (opinion, fusion, voice)

    def _reconsidered(self, claim: int, whole: Take) -> tuple[Evidence, Thresholds]:
        """The finding, fused with a second opinion if there is one and our own evidence leaves doubt."""
        evidence, thresholds = self._findings[claim]
        if claim in self._consulted or not evidence.score < thresholds.sure or not (consulted := self._opinion(claim)):
            return evidence, thresholds
        opinion, fusion, voice = consulted
        centre, spread = (
            float(each[0]) for each in expected(self._phrase.scorer.calibration, evidence.conditions[None])
        )
        own = (evidence.score - centre) / spread
        if own < fusion.on_own_scale(rules.HOPELESS):
            return evidence, thresholds
        self._consulted.add(claim)
        # Where the words are nearly all of the take, every claim can share one run of the model.
        is_plain = not self._phrase.free and evidence.take.quality.speech_s >= _NEARLY_ALL * whole.quality.speech_s
        fused = fusion.standardised(own, voice, opinion.embed(whole if is_plain else evidence.take))
        levels = (fusion.threshold(rate) for rate in self._policy.rates(shared=True))
        score, *fused_thresholds = (centre + spread * fusion.on_own_scale(each) for each in (fused, *levels))
        return evidence._replace(score=score), Thresholds(*fused_thresholds)

    def _assess(self, take: Take) -> list[tuple[Evidence, Thresholds]]:
        found = self._judge.evidence(take)
        thresholds = self._policy.thresholds(self._phrase, [each.conditions for each in found]) if found else []
        return list(zip(found, thresholds, strict=True))
