"""A real daemon with the default settings, through its socket."""

import asyncio
import itertools
import random

import msgpack
import numpy as np
import pytest
import zmq
from daemons import IMPOSTOR, OWNER, PATIENCE, PHRASE, chunks, enrol, own_take, refusal, take, wait_until

from sayso.client import AsyncClient, SaysoError, raw_audio, requests, wire
from sayso.tools.audio import wav_bytes


@pytest.fixture
def raw(daemon):
    """A bare socket, as a client in another language has."""
    with zmq.Context.instance().socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo, socket.rcvhwm = 0, PATIENCE * 1000, 10
        socket.connect(daemon.endpoint)
        yield socket


def streamed(client, speaker, pieces, **options):
    call = client.stream(speaker, **options)
    for piece in pieces:
        call.send(piece)
    return call


def test_a_caller_is_enrolled_accepted_and_learned_from(client, speaker, tmp_path):
    (tmp_path / "take.wav").write_bytes(own_take(0))
    takes = [tmp_path / "take.wav", own_take(1), raw_audio(b"".join(chunks(OWNER, PHRASE, 2, "alaw")), "alaw")]
    reports = client.enroll(speaker, takes, phrase=PHRASE).takes
    assert all(report.used and report.quality.speech_s > 0.3 for report in reports)
    assert client.check(own_take(0)).used

    results = [client.verify(speaker, own_take(number), phrase=PHRASE) for number in (3, 4, 5)]
    assert {result[:2] for result in results} == {("accept", "match")}
    assert client.show(speaker).voiceprints[0].updates == sum(result.adapted for result in results) > 0
    impostor = client.verify(speaker, take(IMPOSTOR, PHRASE, 0))
    assert (impostor.decision, impostor.adapted) == ("reject", False)
    assert impostor.score < results[0].score
    assert client.verify(speaker, take(OWNER, "one two three", 0)).decision == "reject"


def test_interleaved_calls_score_alike_however_they_are_cut(client, speaker):
    sizes = (1, 77, 160, 320, 8000, 10**6)
    calls = []
    for size in sizes:
        enrol(client, f"{speaker}-{size}")
        calls.append(client.stream(f"{speaker}-{size}", phrase=PHRASE))
    for pieces in itertools.zip_longest(*(chunks(OWNER, PHRASE, 3, size=size) for size in sizes), fillvalue=b""):
        for call, piece in zip(calls, pieces, strict=True):
            call.send(piece)
    results = [call.finish() for call in calls]
    assert {result.decision for result in results} == {"accept"}
    assert [result.score for result in results] == pytest.approx([results[0].score] * len(sizes), abs=1e-3)


def test_the_daemon_decides_by_itself_when_the_phrase_has_ended(client, speaker):
    enrol(client, speaker)
    call = streamed(client, speaker, [*chunks(OWNER, PHRASE, 3, "ulaw", 160), b"\xff" * 24_000], encoding="ulaw")
    wait_until(lambda: call.done, "a verdict")
    call.send(b"late audio")
    assert call.finish().decision == "accept"


def test_free_speech_says_how_much_more_it_needs(client, speaker):
    enrol(client, speaker, "")
    call = client.stream(speaker)
    call.opened()
    needed = call.speech_needed_s
    assert needed > 0
    audio = b"".join(chunks(OWNER, "", 3))
    call.send(audio[:24_000] + bytes(16_000))  # too little to decide on, then a pause
    wait_until(lambda: call.speech_needed_s < needed or call.done, "progress")
    assert not call.done
    call.send(audio[24_000:])
    assert call.finish().decision == "accept"


def test_one_take_on_several_streams_is_accepted_once(client, speaker):
    enrol(client, speaker)
    calls = [client.stream(speaker) for _ in range(3)]
    for call in calls:
        call.opened()
    for call in calls:
        call.send(b"".join(chunks(OWNER, PHRASE, 3)))
        call.end()
    assert sorted(call.finish().reason for call in calls) == ["match", "replay", "replay"]


def test_streams_opened_together_get_no_more_guesses(client, daemon, speaker):
    enrol(client, speaker)
    calls = [client.stream(speaker) for _ in range(12)]
    for call in calls:
        call.opened()
    for number, call in enumerate(calls):
        call.send(b"".join(chunks(IMPOSTOR, PHRASE, number)))
        call.end()
    results = [call.finish() for call in calls]
    assert sum(result.score is not None for result in results) == daemon.settings.lockout_attempts
    assert sum(result.reason == "locked" for result in results) == 12 - daemon.settings.lockout_attempts
    assert client.stream(speaker).finish().reason == "locked"


def test_giving_a_call_up_shows_no_score_and_counts(client, speaker):
    enrol(client, speaker)
    silent = streamed(client, speaker, [bytes(3200)])
    silent.cancel()
    assert (silent.finish().reason, client.show(speaker).failures) == ("abandoned", 0)
    spoken = streamed(client, speaker, chunks(OWNER, PHRASE, 3)[:-12])
    spoken.cancel()
    result = spoken.finish()
    assert (result.decision, result.score, result.phrase_score) == ("undecided", None, None)
    assert client.show(speaker).failures == 1


@pytest.mark.parametrize("change", ["delete", "replace", "rollback"])
def test_a_call_is_void_if_its_voiceprint_is_withdrawn(client, speaker, change):
    enrol(client, speaker)
    call = client.stream(speaker)
    call.opened()
    if change == "delete":
        client.delete(speaker)
    if change == "rollback":
        client.rollback(speaker)
    else:
        enrol(client, speaker, voice=IMPOSTOR, replace=True)
    call.send(b"".join(chunks(OWNER, PHRASE, 3)))
    assert call.finish()[:2] == ("undecided", "voiceprint_changed")


def test_bad_input_gets_a_reason_and_changes_nothing(client, speaker):
    enrol(client, speaker)
    before = client.show(speaker)
    seconds = np.arange(24_000, dtype=np.float32) / 8000
    noise = np.random.default_rng(0).normal(0, 0.1, 24_000).astype(np.float32)
    for samples in (0 * seconds, 0.3 * np.sin(2 * np.pi * 440 * seconds), noise):
        result = client.verify(speaker, wav_bytes(samples))
        assert (result.decision, result.score) == ("undecided", None)
    assert client.stream(speaker).finish().decision == "undecided"
    assert refusal(client.verify, speaker, own_take(3)[:30]) == refusal(client.verify, speaker, b"") == "bad_audio"
    assert refusal(client.verify, speaker, raw_audio(bytes(8000 * 61), "ulaw")) == "too_long"
    assert refusal(client.stream("nobody").opened) == "unknown_speaker"
    assert refusal(client.stream(speaker, "other words").finish) == "unknown_phrase"
    assert refusal(client.stream(speaker, encoding="opus").finish) == "bad_encoding"
    assert refusal(client.enroll, speaker, [], "other words") == "bad_request"
    with pytest.raises(SaysoError, match="Take 2"):
        client.enroll(speaker, [own_take(0), b"junk"], "other words")
    with pytest.raises(SaysoError) as raised:
        client.enroll(speaker, [wav_bytes(0 * seconds)] * 2, "other words")
    assert [report.used for report in raised.value.takes] == [False, False]
    assert client.show(speaker) == before


def test_every_damaged_frame_is_answered_and_none_is_a_bug(raw, client, speaker):
    enrol(client, speaker)
    rng = random.Random(3)
    seeds = [
        requests.Verify(speaker, requests.Audio(own_take(3)[:90], ".wav", 1), PHRASE, "abc"),
        requests.Enroll(speaker, [requests.Audio(bytes(20), ".gsm")], "words", consent="yes"),
        requests.IssuePrompt(speaker, 4, ["a", "b"]),
        requests.Audit(speaker, "local", since=1.0, after=3, limit=5),
        requests.Rollback(speaker, 3, PHRASE),
        requests.Finish(),
    ]
    for _ in range(1500):
        frame = bytearray(wire.encode_request(rng.randbytes(16), rng.choice(seeds)))
        frame[rng.randrange(1, len(frame))] = rng.randrange(256)
        raw.send(frame)
        _, kind, fields = msgpack.unpackb(raw.recv())
        assert kind == "ok" or fields["reason"] != "internal"
    raw.send_multipart([b"", wire.encode_request(bytes(16), requests.GetStatus()), b"more"])
    assert "one frame" in msgpack.unpackb(raw.recv())[2]["message"]
    assert client.verify(speaker, own_take(3)).decision == "accept"


def test_a_stream_cannot_be_reached_from_another_connection(raw, client, speaker):
    enrol(client, speaker)
    call = streamed(client, speaker, chunks(OWNER, PHRASE, 3)[:10])
    call.opened()
    raw.send(wire.AUDIO_MARK + call._exchange.id + bytes(16_000 * 61))
    raw.send(wire.encode_request(call._exchange.id, requests.Cancel()))
    assert msgpack.unpackb(raw.recv())[2]["reason"] == "unknown_stream"
    call.send(b"".join(chunks(OWNER, PHRASE, 3)[10:]))
    assert call.finish().decision == "accept"


def test_a_client_that_never_reads_delays_nobody(raw, client, speaker):
    enrol(client, speaker)
    for _ in range(15_000):
        raw.send(b"?")
    assert client.verify(speaker, own_take(3)).decision == "accept"


def test_the_asyncio_client_serves_many_tasks(daemon, speaker):
    async def one_caller(client, name):
        await enrol(client, name)
        call = await client.stream(name)
        await call.opened()
        for piece in chunks(OWNER, PHRASE, 3):
            await call.send(piece)
        return (await call.finish()).decision

    async def main():
        async with AsyncClient(daemon.endpoint, timeout=PATIENCE) as client:
            with pytest.raises(SaysoError, match="no speaker"):
                await client.show(speaker)
            decisions = await asyncio.gather(*(one_caller(client, f"{speaker}-{number}") for number in range(8)))
        async with AsyncClient(f"{daemon.endpoint}.absent", timeout=0.05) as client:
            with pytest.raises(SaysoError, match="absent"):
                await client.status()
        return decisions

    assert asyncio.run(main()) == ["accept"] * 8
