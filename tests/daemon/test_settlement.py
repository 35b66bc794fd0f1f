"""Calls that overlap, are cut off, or outlive their voiceprint, settled one step at a time."""

import math
from dataclasses import replace

import pytest
from daemons import IMPOSTOR, OWNER, PHRASE, enrol, take
from speech import WORDS

from sayso.client.requests import Open
from sayso.daemon.engine.evidence import Words
from sayso.daemon.engine.policy import Verdict
from sayso.daemon.service import claims, verification
from sayso.daemon.store import client_keys, fingerprints, speakers
from sayso.models.frontend.take import Take
from sayso.tools.simulation.voices import say


@pytest.fixture
def alice(open_direct):
    direct = open_direct()
    enrol(direct, "alice")
    return direct


def concluded(direct, voice, number, phrase=PHRASE, **options):
    [claim] = claims.prepare(direct.service, [(direct.credentials, Open("alice", phrase, **options))])
    claim.attempt.feed_samples(say(voice, phrase, number))
    claim.conclude()
    return claim


def settled(direct, claim):
    return verification.settle(direct.service, [claim])[0]


def remembered(direct):
    with direct.service.store.reading() as session:
        return len(fingerprints.heard(session, speakers.get(session, "alice")))


def test_a_lock_that_falls_during_a_call_holds_and_so_does_one_that_lifts(alice):
    alice.change(lockout_attempts=1)
    owner = concluded(alice, OWNER, 3)
    locking = settled(alice, concluded(alice, IMPOSTOR, 3, call="c"))
    assert (locking.ask_again, locking.retry_after_s) == (False, pytest.approx(60))
    result, while_locked = settled(alice, owner), concluded(alice, OWNER, 4)
    assert (result.reason, result.score, result.retry_after_s > 0) == ("locked", None, True)
    assert alice.audit(action="verify").entries[-1].threshold is None
    alice.unlock("alice")
    assert settled(alice, while_locked).reason == "locked"


def test_overlapping_attempts_of_one_call_gain_nothing(alice):
    overlapping = [concluded(alice, IMPOSTOR, number, call="c") for number in range(3)]
    owner = concluded(alice, OWNER, 3, call="c")
    for claim in overlapping:
        settled(alice, claim)
    assert alice.show("alice").failures == 3
    assert settled(alice, owner).reason == "too_many_attempts"


def test_a_call_that_began_with_no_attempts_left_is_not_judged_when_they_expire(alice):
    for number in range(3):
        settled(alice, concluded(alice, IMPOSTOR, number, call="c"))
    late = concluded(alice, OWNER, 3, call="c")
    late.request = late.request._replace(call="fresh")
    assert settled(alice, late).reason == "too_many_attempts"


def test_a_made_up_call_id_gives_no_further_attempts(alice):
    result = settled(alice, concluded(alice, IMPOSTOR, 3))
    assert result.ask_again
    assert settled(alice, concluded(alice, OWNER, 3, call=result.call)).reason == "too_many_attempts"


def test_a_voiceprint_that_changed_during_the_call_decides_nothing(alice):
    withdrawn, erased = concluded(alice, OWNER, 3), concluded(alice, OWNER, 4)
    alice.rollback("alice")
    result = settled(alice, withdrawn)
    assert (result.decision, result.reason, result.ask_again) == ("undecided", "voiceprint_changed", True)
    alice.delete("alice")
    enrol(alice, "alice", voice=2)
    assert (settled(alice, erased).reason, remembered(alice)) == ("voiceprint_changed", 3)


def test_an_abandoned_call_counts_and_shows_nothing(alice):
    claim = concluded(alice, OWNER, 3, call="c")
    claim.abandoned = True
    result = settled(alice, claim)
    assert (result.decision, result.reason, result.score, result.ask_again) == ("undecided", "abandoned", None, False)
    assert (alice.show("alice").failures, alice.explain("alice").calls[0].vouch_until) == (1, None)
    [silent] = claims.prepare(alice.service, [(alice.credentials, Open("alice"))])
    silent.abandoned = True
    silent.conclude()
    assert (settled(alice, silent).ask_again, alice.show("alice").failures, remembered(alice)) == (False, 1, 4)


def test_a_take_heard_after_its_answer_is_remembered_once_and_not_audited(alice):
    for _ in range(2):
        claim = concluded(alice, OWNER, 3)
        claim.is_answered = True
        assert settled(alice, claim).decision == "reject"
    assert (remembered(alice), alice.audit(action="verify").entries) == (4, [])


@pytest.mark.parametrize("field", ["score", "phrase_score"])
def test_a_score_that_is_not_a_number_is_an_error(alice, field):
    claim = concluded(alice, OWNER, 3)
    claim.verdict = replace(claim.verdict, **{field: math.nan})
    assert settled(alice, claim).reason == "internal"


def test_a_watched_voice_is_rejected_and_counted_even_in_an_unusable_take(alice):
    claim = concluded(alice, OWNER, 3)
    alice.watch("fraudster", [take(OWNER, "", number) for number in range(2)])  # during the call
    claim.verdict = replace(claim.verdict, decision="undecided", is_guess=False)
    result = settled(alice, claim)
    assert (result.decision, result.reason, result.ask_again) == ("reject", "watchlist", False)
    assert (alice.show("alice").failures, alice.audit(action="verify").entries[0].detail) == (1, "fraudster")


def test_what_is_learned_is_audited_and_nothing_is_kept_where_learning_is_off(alice):
    assert settled(alice, concluded(alice, OWNER, 3)).adapted
    assert alice.audit(action="verify").entries[0].detail == "update 1"
    assert not settled(alice, concluded(alice, OWNER, 4, adapt=False)).update
    settled(alice, concluded(alice, IMPOSTOR, 3, adapt=False))
    alice.change(adapt="off")
    assert not settled(alice, concluded(alice, OWNER, 5)).update
    settled(alice, concluded(alice, IMPOSTOR, 4))
    assert not any(call.vouch_until for call in alice.explain("alice").calls)


def test_a_take_that_would_pass_outlasts_failures_and_only_right_words_can_be_vouched_for(alice, monkeypatch):
    monkeypatch.setattr(fingerprints, "FAILED_KEPT", 1)
    alice.change(lockout_attempts=0, updates_per_day=1)
    assert [settled(alice, concluded(alice, OWNER, number)).adapted for number in (3, 4)] == [True, False]
    for number, words in enumerate([Words(1.0, False), Words(-1.0, True), Words(-1.0, False)]):
        claim = concluded(alice, IMPOSTOR, number)
        claim.evidence = claim.evidence._replace(words=words)
        claim.verdict = replace(claim.verdict, decision="reject", reason="voice_mismatch", is_guess=True)
        settled(alice, claim)
    assert remembered(alice) == 3 + 2 + 1
    calls = alice.explain("alice").calls[:3]
    assert [(bool(call.vouch_until), call.entry.phrase) for call in calls] == [(False, PHRASE), *[(True, PHRASE)] * 2]


def test_a_verify_key_sees_no_scores_and_a_revoked_one_no_verdict(alice):
    with alice.service.store.writing() as session:
        client_keys.add(session, client_keys.KeySummary("pbx", "verify", "pbx", 0.0))
    alice.credentials = client_keys.Credentials("pbx")
    result, later = settled(alice, concluded(alice, OWNER, 3)), concluded(alice, OWNER, 4)
    assert (result.decision, result.score, result.phrase_score) == ("accept", None, None)
    with alice.service.store.writing() as session:
        client_keys.revoke(session, "pbx")
    assert settled(alice, later).reason == "forbidden"


def test_a_prompt_is_spent_by_the_first_call_to_end_and_frees_its_place(open_direct, monkeypatch):
    monkeypatch.setattr("sayso.daemon.store.prompts.MAX_UNANSWERED", 1)
    direct = open_direct()
    for word in WORDS[:3]:
        enrol(direct, "alice", word)
    prompt = direct.prompt("alice")
    first, second = (concluded(direct, OWNER, number, prompt.phrase, prompt=prompt.id) for number in (5, 6))
    assert [settled(direct, claim).reason for claim in (first, second)] == ["match", "bad_prompt"]
    assert direct.prompt("alice").id != prompt.id


def test_speakers_are_locked_in_one_order_before_any_is_settled(alice, monkeypatch):
    enrol(alice, "bob", voice=2)
    [bob] = claims.prepare(alice.service, [(alice.credentials, Open("bob"))])
    bob.conclude()
    locked = []
    monkeypatch.setattr("sayso.daemon.store.database.Session.lock", lambda _, name: locked.append(name))
    verification.settle(alice.service, [bob, concluded(alice, OWNER, 3)])
    assert locked == ["alice", "bob"]


def test_an_accepted_call_alone_is_offered_to_the_population(alice, monkeypatch):
    offered = []
    monkeypatch.setattr(alice.service.population, "offer", lambda speaker, words, take: offered.append(take))
    owner, delegated = concluded(alice, OWNER, 3), concluded(alice, OWNER, 4)
    delegated.evidence = delegated.evidence._replace(take=Take(alice.service.world))
    for claim in (concluded(alice, IMPOSTOR, 3), owner, delegated):
        settled(alice, claim)
    assert offered == [owner.evidence.take]


def test_an_update_for_a_new_encoder_keeps_its_world_and_one_to_confirm_is_not_yet_adapted(alice, monkeypatch):
    kept = []
    monkeypatch.setattr("sayso.daemon.store.worlds.keep", lambda session, name, data: kept.append(name))
    alice.change(adapt="confirm")
    plain, moving, weak = (concluded(alice, OWNER, number) for number in (3, 4, 5))
    moving.successor = weak.successor = alice.service.world, {}
    weak.verdict = replace(weak.verdict, updates={})
    results = [settled(alice, claim) for claim in (plain, moving, weak)]
    assert [(result.update, result.adapted) for result in results] == [(1, False), (2, False), (None, False)]
    assert kept == [alice.service.world.id]


def test_free_speech_can_be_vouched_for(open_direct):
    direct = open_direct(lockout_attempts=0)
    enrol(direct, "alice", "")
    settled(direct, concluded(direct, IMPOSTOR, 3, "", call="c"))
    assert direct.explain("alice").calls[0].vouch_until


def test_a_fault_of_the_wiring_is_not_asked_for_again(alice):
    for reason, again in (("too_noisy", True), ("wrong_encoding", False), ("wrong_rate", False)):
        claim = concluded(alice, OWNER, 3)
        claim.verdict = Verdict("undecided", reason, "")
        assert settled(alice, claim).ask_again == again


def test_a_guessed_phrase_is_named_to_the_guesser_but_not_in_the_audit_trail(alice):
    [claim] = claims.prepare(alice.service, [(alice.credentials, Open("alice"))])
    claim.request, claim.barred, claim.attempt = Open("alice", "a guess"), "unknown_phrase", None
    assert "'a guess'" in settled(alice, claim).message
    assert (alice.audit(action="verify").entries[0].phrase, alice.show("alice").failures) == (None, 1)
