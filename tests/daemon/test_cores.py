"""With `cores` above 1, further processes hear most of the streams, and nothing else changes."""

import os
import signal
from pathlib import Path

import pytest
from daemons import IMPOSTOR, OWNER, PHRASE, chunks, enrol, refusal, take, wait_until

WATCHED = 3  # a voice


def children(daemon):
    pid = daemon.process.pid
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


def streamed(client, voice, number, phrase=PHRASE, speaker="alice", **options):
    call = client.stream(speaker, phrase, **options)
    for chunk in chunks(voice, phrase, number):
        call.send(chunk)
    return call


def day_of_calls(client):
    enrol(client, "alice")
    enrol(client, "bob", "")
    enrol(client, "mallory", voice=WATCHED)
    client.watch("fraudster", [take(WATCHED, "", number) for number in range(3)])
    results = [streamed(client, OWNER, number).finish() for number in (3, 4, 3)]
    results += [streamed(client, IMPOSTOR, number, call="c-1").finish() for number in (3, 4)]
    client.vouch("alice", "c-1")
    results += [streamed(client, OWNER, number, "", "bob").finish() for number in (3, 4)]
    results += [streamed(client, WATCHED, number, speaker="mallory").finish() for number in (3, 4)]
    results.append(client.stream("alice").finish())
    given_up = client.stream("alice")
    given_up.send(b"".join(chunks(OWNER, PHRASE, 5)[:50]))
    given_up.cancel()
    results.append(given_up.finish())
    return [result._replace(call=None) for result in results], client.show("alice").voiceprints[0].digest


def test_calls_end_as_they_do_on_one_core(start_daemon):
    days = []
    for cores in (1, 3):
        with start_daemon(cores=cores, self_calibrate=False).client() as client:
            days.append(day_of_calls(client))
    assert days[0] == days[1]
    assert {"match", "replay", "voice_mismatch", "watchlist", "no_speech", "abandoned"} == {
        result.reason for result in days[1][0]
    }


def test_free_speech_reports_its_progress_and_is_decided_without_being_ended(start_daemon):
    with start_daemon(cores=2).client() as client:
        enrol(client, "bob", "")
        call = client.stream("bob")
        call.opened()
        assert call.speech_needed_s == 8
        call.send(b"".join(chunks(OWNER, "", 3)[:60]) + bytes(16_000))
        wait_until(lambda: call.speech_needed_s < 8, "progress")
        call.send(b"".join(chunks(OWNER, "", 4) + chunks(OWNER, "", 5)))
        wait_until(lambda: call.done, "an early verdict")
        assert call.finish().decision == "accept"


def test_a_process_that_dies_fails_its_own_calls_and_the_daemon_hears_the_rest(start_daemon):
    daemon = start_daemon(cores=2)
    with daemon.client() as client:
        enrol(client, "alice")
        call = client.stream("alice")
        call.opened()
        os.kill(*children(daemon), signal.SIGKILL)
        assert refusal(call.finish) == "internal"
        assert [streamed(client, OWNER, number).finish().decision for number in (3, 4)] == ["accept"] * 2
    assert "scoring_process_lost" in daemon.log()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_processes_outlast_the_calls_but_not_the_daemon(start_daemon, how):
    daemon = start_daemon(cores=3, drain_seconds=60)
    processes = children(daemon)
    with daemon.client() as client:
        enrol(client, "alice")
        call = client.stream("alice")
        call.opened()
        for pid in processes:
            os.kill(pid, signal.SIGTERM)  # as a service manager sends it to the whole group
        daemon.process.send_signal(how)
        if how == signal.SIGTERM:
            call.send(b"".join(chunks(OWNER, PHRASE, 3)))
            assert call.finish().decision == "accept"
    assert len(processes) == 2
    wait_until(lambda: not any(map(is_running, processes)), "the processes to end")
