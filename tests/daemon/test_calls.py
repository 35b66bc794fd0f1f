"""A call's attempts, what counts towards a lock, what is remembered, and help for a speaker who fails."""

import time

import numpy as np
import pytest
from daemons import IMPOSTOR, OWNER, PHRASE, chunks, enrol, own_take, refusal, take, wait_until
from speech import WORDS

from sayso.daemon.store import client_keys, fingerprints
from sayso.tools.audio import wav_bytes
from sayso.tools.simulation.voices import say


def impostor(number):
    return take(IMPOSTOR, PHRASE, number)


def thresholds(client, name="alice"):
    return [entry.threshold for entry in client.audit(speaker=name, action="verify").entries]


@pytest.fixture
def alice(open_direct):
    direct = open_direct()
    enrol(direct, "alice")
    return direct


def test_three_attempts_of_a_call_are_one_failure_and_a_fourth_is_not_heard(direct):
    enrol(direct, "alice")
    results = [direct.verify("alice", impostor(number), call="c-1") for number in range(3)]
    assert [(result.ask_again, result.call) for result in results] == [(True, "c-1"), (True, "c-1"), (False, "c-1")]
    assert direct.show("alice").failures == 1
    fourth = direct.verify("alice", own_take(3), call="c-1")
    assert (fourth.decision, fourth.reason, fourth.score) == ("reject", "too_many_attempts", None)
    direct.verify("alice", impostor(4), call="c-2")
    assert direct.show("alice").failures == 2
    accepted = direct.verify("alice", own_take(4), call="c-2")
    assert (accepted.decision, accepted.ask_again, direct.show("alice").failures) == ("accept", False, 0)


def test_each_attempt_and_a_stricter_rate_raise_the_threshold_and_nothing_lowers_it(alice):
    alice.change(lockout_attempts=0)
    for options in ({}, {"false_accept_rate": 0.1}, *[{"call": "c"}] * 3, {"false_accept_rate": 0.0001}):
        alice.verify("alice", impostor(0), **options)
    alice.change(false_accept_rate=0.1)
    alice.verify("alice", impostor(0))
    plain, looser, *stricter, by_setting = thresholds(alice)
    assert by_setting < looser == plain < stricter[0] < stricter[1] < stricter[2] < stricter[3]


def test_takes_that_could_not_pass_use_up_nothing_and_reveal_nothing(alice):
    speech = say(OWNER, PHRASE, 3)
    noise = np.random.default_rng(0).normal(0, 1.5 * speech.std(), len(speech)).astype(np.float32)
    for samples in [speech + noise, speech[: len(speech) // 4], np.clip(3 * speech / speech.std(), -1, 1)] * 3:
        result = alice.verify("alice", wav_bytes(samples), call="c")
        assert (result.decision, result.score, result.ask_again) == ("undecided", None, True)
    assert alice.show("alice").failures == 0
    assert alice.verify("alice", own_take(4), call="c").decision == "accept"


def test_a_rejected_call_is_explained_and_can_be_vouched_for_once(direct):
    enrol(direct, "alice")
    enrolled = direct.show("alice").voiceprints[0].digest
    rejected = direct.verify("alice", impostor(3))
    [entry] = direct.audit(action="verify").entries
    assert (entry.call, entry.snr_db, entry.speech_s) == (rejected.call, *rejected.quality[1::-1])
    assert entry.score < entry.threshold
    assert entry.phrase_score == rejected.phrase_score
    explained = direct.explain("alice")
    assert "1 of their last 1" in explained.summary
    assert "far from the voiceprint" in explained.calls[0].why
    assert explained.calls[0].vouch_until > time.time()

    update = direct.vouch("alice", rejected.call).update
    assert direct.show("alice").failures == 0
    assert direct.audit(action="vouch").entries[0].call == rejected.call
    assert refusal(direct.vouch, "alice", rejected.call) == "unknown_call"
    assert direct.verify("alice", impostor(4)).score > rejected.score + 1
    direct.revoke("alice", update)
    assert direct.show("alice").voiceprints[0].digest == enrolled


def test_other_words_a_replay_or_a_late_call_cannot_be_vouched_for(alice):
    calls = [alice.verify("alice", audio).call for audio in (take(OWNER, "another thing entirely", 3), own_take(0))]
    alice.change(call_seconds=0.001)
    calls.append(alice.verify("alice", impostor(3)).call)
    time.sleep(0.002)
    assert [refusal(alice.vouch, "alice", call) for call in calls] == ["unknown_call"] * 3


def test_cancelled_and_locked_streams_cannot_be_replayed(client, speaker):
    def send(number):
        call = client.stream(speaker)
        call.send(b"".join(chunks(OWNER, PHRASE, number)))
        return call

    enrol(client, speaker)
    send(3).cancel()
    wait_until(lambda: client.audit(speaker=speaker, action="verify").entries, "the cancelled call")
    assert client.verify(speaker, own_take(3)).reason == "replay"
    while not client.verify(speaker, impostor(0)).retry_after_s:
        pass
    assert send(4).finish().reason == "locked"
    wait_until(lambda: not client.status().live_calls, "the locked call to be let go of")
    client.unlock(speaker)
    assert client.verify(speaker, own_take(4)).reason == "replay"


def test_failed_calls_and_a_deleted_phrase_push_no_take_out(alice, monkeypatch):
    monkeypatch.setattr(fingerprints, "CALLS_KEPT", 2)
    monkeypatch.setattr(fingerprints, "FAILED_KEPT", 2)
    alice.change(lockout_attempts=0)
    enrol(alice, "alice", "a second phrase")
    assert alice.verify("alice", own_take(3), PHRASE).decision == "accept"
    for number in range(5):
        alice.verify("alice", impostor(number), PHRASE)
    alice.delete("alice", PHRASE)
    alice.enroll("alice", [own_take(number) for number in (10, 11, 12)], PHRASE)
    assert [alice.verify("alice", own_take(number), PHRASE).reason for number in (0, 3)] == ["replay"] * 2


def test_a_prompt_that_expires_during_its_stream_is_refused(start_daemon):
    with start_daemon(prompt_seconds=2).client() as client:
        for word in WORDS:
            enrol(client, "alice", word)
        prompt = client.prompt("alice")
        call = client.stream("alice", prompt=prompt.id)
        call.opened()
        time.sleep(max(prompt.expires_at - time.time(), 0))
        call.send(b"".join(chunks(OWNER, prompt.phrase, 5)))
        assert refusal(call.finish) == "bad_prompt"


def as_key(direct, role):
    with direct.service.store.writing() as session:
        client_keys.add(session, client_keys.KeySummary(role, role, role, 0.0))
    direct.credentials = client_keys.Credentials(role)


def test_guessing_a_phrases_text_is_audited_and_locks(alice):
    as_key(alice, "verify")
    assert [refusal(alice.verify, "alice", impostor(0), f"guess{n}") for n in range(5)] == ["unknown_phrase"] * 5
    assert {alice.verify("alice", impostor(0), phrase).reason for phrase in (PHRASE, "another")} == {"locked"}
    alice.credentials = client_keys.OWNER
    assert [entry.reason for entry in alice.audit(actor="verify").entries[:5]] == ["unknown_phrase"] * 5


def test_a_further_phrase_must_be_in_the_accounts_voice_unless_an_admin_says_otherwise(alice):
    assert refusal(enrol, alice, "alice", "a second phrase", IMPOSTOR) == "other_voice"
    as_key(alice, "enrol")
    for phrase in (*WORDS[:2], ""):
        assert refusal(enrol, alice, "alice", phrase, IMPOSTOR) == "other_voice"
        enrol(alice, "alice", phrase)
    assert refusal(enrol, alice, "alice", PHRASE, IMPOSTOR, replace=True) == "other_voice"
    assert refusal(enrol, alice, "alice", WORDS[2], IMPOSTOR, other_voice=True) == "forbidden"
    assert [refusal(enrol, alice, "alice", WORDS[2], IMPOSTOR) for _ in range(2)] == ["other_voice", "locked"]
    alice.credentials = client_keys.OWNER
    enrol(alice, "alice", WORDS[2], IMPOSTOR, other_voice=True)
