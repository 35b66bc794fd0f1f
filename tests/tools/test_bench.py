"""Each scenario at a tiny size: the calls must do real work and be answered. No speed is asserted."""

import json
from itertools import islice

import pytest
from click.testing import CliRunner

from sayso.client import Result, SaysoError
from sayso.client.replies import Quality
from sayso.dsp.refusal import Refusal
from sayso.tools.bench.callers import Planned
from sayso.tools.bench.speech import talkers
from sayso.tools.bench.tally import Tally
from sayso.tools.cli.bench import bench
from sayso.tools.lists.tables import write_table


def measured(scenario, *options, calls=20):
    arguments = [scenario, "--calls", str(calls), "--concurrent", "5", "--json", *options]
    result = CliRunner().invoke(bench, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(json.loads(result.stdout)[scenario].values())


def assert_real_work(figures, is_monitored=False):
    assert figures["genuine"]["match"] > sum(figures["genuine"].values()) / 2
    assert figures["adapted"] > 0 or is_monitored


@pytest.mark.parametrize("scenario", ["modes", "chunks", "silence", "curve", "clients", "cores"])
def test_calls_are_mostly_accepted_and_learned_from(scenario):
    for number, figures in enumerate(measured(scenario, "--peer-cpu", "0.01")):
        assert figures["calls"] == 20
        assert figures["peer_cpu_over_ours"] == pytest.approx(0.01 / figures["cpu_per_audio_s"])
        assert_real_work(figures, is_monitored=number == 3)


def test_postgresql_is_measured_in_a_database_of_its_own(postgres_url):
    assert_real_work(*measured("postgresql", "--postgresql", postgres_url))


def test_paced_calls_are_timed():
    (figures,) = measured("latency", calls=4)
    assert figures["timed_calls"] > 0
    assert figures["verdict_p99_ms"] >= figures["verdict_p50_ms"] > 0


def test_a_mode_is_paced_and_self_calibration_is_compared(monkeypatch):
    monkeypatch.setattr("sayso.tools.bench.driver._wait_until", lambda client, _: client.poll(0.0001))
    monkeypatch.setattr("sayso.tools.bench.latency._TURNS", 1)
    monkeypatch.setattr("sayso.tools.bench.latency.MODES", ["phrase"])
    assert_real_work(*measured("realtime", "--chunk-ms", "200", calls=8))
    (figures,) = measured("calibration", "--speakers", "30", "--chunk-ms", "200", calls=5)
    assert figures["with_over_without"] == pytest.approx(figures["p99_with_ms"][0] / figures["p99_without_ms"][0])


def test_twilio_streams_are_timed_against_direct_calls():
    direct, ticketed, carried = measured("gateway", calls=3)
    assert carried["both_add_p99_ms"] == pytest.approx(carried["verdict_p99_ms"] - direct["verdict_p99_ms"])
    assert carried["timed_calls"] == ticketed["timed_calls"] == 3
    assert_real_work(carried)


def test_calls_are_timed_beside_each_chore():
    alone, *busy = measured("interference", "--chunk-ms", "100", calls=1)
    assert alone["timed_calls"] == 1
    assert [figures["rounds"] > 0 and figures["p99_over_alone"] > 0 for figures in busy] == [True] * 3


def test_whole_store_operations_are_timed_at_two_sizes():
    few, many = measured("store")
    assert (few["calls"], many["calls"]) == (2, 20)
    assert min(many["export_ms"], many["backup_ms"], many["audit_all_ms"]) > 0


def test_the_commands_are_timed(monkeypatch):
    monkeypatch.setattr("sayso.tools.bench.commands._REPEATS", 2)
    warm, cold = measured("startup")
    assert sum(warm["reasons"].values()) == 2
    assert cold["resident_mb"] < 1.2 * warm["resident_mb"]  # the compiler ran in another process
    small, large = measured("score", "--trials", "400")
    assert (sum(small["reasons"].values()), sum(large["reasons"].values())) == (40, 400)
    small, large = measured("train", calls=100)
    assert large["audio_s"] > 5 * small["audio_s"]


def test_the_soak_checks_every_kind_of_broken_call():
    (figures,) = measured("soak", calls=50)
    assert (figures["calls"], figures["calls_left_open"]) == (50, 0)
    assert figures["cancelled"] == figures["dropped"] == {"abandoned": 1}
    assert figures["monitored, genuine"] == {"match": 1}
    assert figures["garbled"] == {"bad_request": 1}
    assert_real_work(figures)


def test_overload_refuses_new_calls_and_finishes_the_rest(monkeypatch):
    monkeypatch.setattr("sayso.tools.bench.endurance.MODES", ["phrase", "monitor"])
    for number, figures in enumerate(measured("overload")):
        assert figures["beyond the limit"] == {"busy": 5}
        assert figures["per_call_each_second_kb"]
        assert_real_work(figures, is_monitored=number == 1)


def test_a_store_is_timed_at_two_sizes():
    few, many = measured("speakers", "--speakers", "10", calls=10)
    assert few["store_mb"] > 0
    assert 10 < many["per_speaker_kb"] < 100
    assert many["p50_over_fewest"] == pytest.approx(many["verify_p50_ms"] / few["verify_p50_ms"])


@pytest.mark.parametrize(
    ("must_end_in", "reply", "wrong", "missing"),
    [
        (None, Result("accept", "match", "", 9.0, adapted=True), 0, 0),
        (None, Result("accept", "match", "", float("nan")), 1, 0),
        (None, Result("reject", "replay", "", 9.0, adapted=True), 1, 0),
        (None, Result("reject", "voice_mismatch", "", -9.0, quality=Quality(2, 30, 0)), 1, 0),
        (None, SaysoError("internal", ""), 1, 0),
        (None, SaysoError("timeout", ""), 0, 1),
        ("busy", SaysoError("busy", ""), 0, 0),
        ("abandoned", Result("accept", "match", "", 9.0), 1, 0),
    ],
)
def test_replies_that_cannot_be_right_are_counted(must_end_in, reply, wrong, missing):
    def answer():
        if isinstance(reply, SaysoError):
            raise reply
        return reply

    tally = Tally()
    tally.add(Planned("genuine", "alice", "", bytes(8000), must_end_in=must_end_in), answer)
    assert (tally.wrong, tally.missing, tally.audio_s) == (wrong, missing, 1)


def test_a_manifest_gives_each_mode_its_takes(tmp_path):
    said = ["one", "two", "open sesame", "two one two one two"]
    rows = [("x.wav", who, phrase, session) for who in ("alice", "bob") for session in range(5) for phrase in said]
    write_table(tmp_path / "calls.tsv", ["audio", "speaker", "phrase", "session"], rows)
    chosen = {mode: talkers(mode, tmp_path / "calls.tsv")[1] for mode in ("phrase", "prompt", "free")}
    assert [(sorted(talker.enrolment), len(talker.calls)) for talker in chosen.values()] == [
        (["open sesame"], 2),
        (["one", "two"], 5),
        ([""], 2),
    ]
    write_table(tmp_path / "few.tsv", ["audio", "speaker", "phrase", "session"], islice(rows, 20))
    with pytest.raises(Refusal, match="needs two speakers"):
        talkers("phrase", tmp_path / "few.tsv")
