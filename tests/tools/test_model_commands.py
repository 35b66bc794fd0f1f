"""`world train`, `score`, `calibrate` and `simulate`, from files to files."""

import csv
import json
from unittest import mock

import numpy as np
import pytest
from click.testing import CliRunner
from speech import PHRASE, WORDS, labelled_takes, verify, voiceprint_of, world_of

from sayso.models.fitting.labelled import LabelledTake
from sayso.models.scoring.phrase import Phrase
from sayso.models.world import World
from sayso.tools.audio import read_audio, wav_bytes
from sayso.tools.cli import main
from sayso.tools.lists.tables import write_table
from sayso.tools.simulation.voices import say


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sayso(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def saved(name, samples):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(wav_bytes(samples))
    return name


def spoken(voice, phrase, take):
    return saved(f"{voice} {phrase} {take}.wav", say(voice, phrase, take))


def manifest(takes):
    rows = [(saved(f"{n}.wav", take.samples), take.speaker, take.phrase) for n, take in enumerate(takes)]
    write_table("manifest.tsv", ["audio", "speaker", "phrase"], rows)


def score(enrolments, trials, options=""):
    write_table("e.tsv", ["model", "phrase", "audio", "step"], enrolments)
    write_table("t.tsv", ["model", "phrase", "audio"], trials)
    result = sayso(f"score --enroll e.tsv --trials t.tsv --out s.tsv {options}")
    if result.exit_code:
        return result, []
    with open("s.tsv") as file:  # noqa: PTH123
        return result, list(csv.DictReader(file, delimiter="\t"))


def test_score_gives_the_daemons_verdicts_in_the_trials_order():
    phrases = [PHRASE, *WORDS, ""]
    enrolments = [("alice", p, spoken(1, p, take), "enroll") for p in phrases for take in range(3)]
    enrolments.append(("alice", PHRASE, saved("quiet.wav", np.zeros(8000)), "Enroll"))
    prompt = " ".join(WORDS)
    expected = [
        (("alice", PHRASE.upper(), spoken(1, PHRASE, 5)), "match"),
        (("alice", PHRASE, spoken(2, PHRASE, 5)), "voice_mismatch"),
        (("alice", prompt, spoken(1, prompt, 5)), "match"),
        (("alice", "", spoken(1, "", 5)), "match"),
        (("alice", PHRASE, spoken(1, PHRASE, 0)), "replay"),
        (("alice", PHRASE, "quiet.wav"), "no_speech"),
        (("alice", PHRASE, "e.tsv"), "bad_audio"),
        (("alice", "hello", "quiet.wav"), "unknown_phrase"),
        (("bob", PHRASE, "quiet.wav"), "unknown_speaker"),
        (("alice", PHRASE, spoken(1, PHRASE, 5)), "match"),
    ]
    result, rows = score(enrolments, [trial for trial, _ in expected])
    assert [row["reason"] for row in rows] == [reason for _, reason in expected]
    assert {row["score"] for row in rows[5:9]} == {""}
    direct = verify(world_of("builtin"), [voiceprint_of("builtin")], say(1, PHRASE, 5))
    assert float(rows[0]["score"]) == pytest.approx(direct.score, abs=0.05)
    assert "1 enrolment take: no_speech" in result.stderr
    assert score(enrolments, [trial for trial, _ in expected], "--jobs 2")[1] == rows


def test_more_custom_models_than_are_kept_are_each_made_once(monkeypatch):
    voices = range(1, 6)
    enrolments = [(f"m{voice}", PHRASE, spoken(voice, PHRASE, take), "enroll") for voice in voices for take in (0, 1)]
    trials = [(f"m{voice}", PHRASE, spoken(caller, PHRASE, 5)) for voice in voices for caller in (1, 2, 3)]
    np.random.default_rng(0).shuffle(trials)
    _, all_kept = score(enrolments, trials)
    for module in ("lists", "trials"):
        monkeypatch.setattr(f"sayso.tools.scoring.{module}.PHRASES_KEPT", 2)
    with mock.patch("sayso.tools.scoring.trials.Phrase", wraps=Phrase) as phrase:
        assert score(enrolments, trials)[1] == all_kept
    assert len(all_kept) == len(trials)
    assert phrase.of.call_count == len(voices)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_trial_whose_file_is_missing_stops_the_run(jobs):
    enrolments = [("alice", PHRASE, spoken(1, PHRASE, take), "enroll") for take in range(2)]
    result, _ = score(enrolments, [("alice", PHRASE, "gone.wav")], f"--jobs {jobs}")
    assert result.exit_code == 2
    assert "gone.wav" in result.stderr


def test_a_trained_world_scores_and_adapt_rows_help():
    manifest(labelled_takes())
    assert sayso("world train manifest.tsv --preset paper --out my.world").exit_code == 0
    assert set(json.loads(sayso("world show my.world --json").stdout)["phrases"]) == {PHRASE, *WORDS}
    enrolments = [(model, PHRASE, spoken(1, PHRASE, take), "enroll") for model in "ab" for take in (0, 1)]
    enrolments += [("b", PHRASE, spoken(1, PHRASE, take), "adapt") for take in (2, 3, 4)]
    trials = [(model, PHRASE, spoken(1, PHRASE, 5)) for model in "ab"]
    plain, reverse = (score(enrolments, trials, f"--world my.world {flag}")[1] for flag in ("", "--reverse"))
    assert 0 < float(plain[0]["score"]) < float(plain[1]["score"])
    assert plain[0]["score"] != reverse[0]["score"]


@pytest.mark.parametrize(("audio", "step", "named"), [("gone.wav", "enroll", "gone.wav"), ("t.tsv", "learn", "line 2")])
def test_a_faulty_list_names_the_cause(audio, step, named):
    result, _ = score([("alice", PHRASE, audio, step)], [("alice", PHRASE, "t.tsv")])
    assert result.exit_code == 2
    assert named in result.stderr


@pytest.mark.parametrize("command", ["score --enroll list --trials list", "world train list", "calibrate list"])
@pytest.mark.parametrize(("out", "cause"), [("./list", "would overwrite"), ("gone/result", "no folder gone")])
def test_a_long_job_checks_its_output_first(command, out, cause):
    write_table("list", ["model", "audio", "speaker", "phrase"], [("alice", "a.wav", "alice", PHRASE)])
    result = sayso(f"{command} --out {out}")
    assert result.exit_code == 2
    assert cause in result.stderr


def test_an_empty_enrolment_list_is_refused():
    assert "lists no takes" in score([], [("alice", PHRASE, "a.wav")])[0].stderr


def test_too_little_data_is_said_to_be_so():
    manifest(labelled_takes()[:40])
    assert "fewer than 8 speakers" in sayso("world train manifest.tsv --out my.world").stderr
    assert "4 speakers" in sayso("world train manifest.tsv --preset paper --out my.world").stderr
    assert "too few" in sayso("calibrate manifest.tsv --out my.world").stderr


def test_calibrate_changes_the_thresholds_alone():
    manifest([LabelledTake(say(v, "north", take), f"v{v}", "north") for v in range(28) for take in range(9)])
    kinds = json.loads(sayso("calibrate manifest.tsv --out my.world --json").stdout)["kinds"]
    assert {kind["kind"] for kind in kinds if kind["refitted"]} >= {"laid"}
    old, new = World.builtin().scorers["laid"], World.load("my.world").scorers["laid"]
    assert np.array_equal(old.comparison.backend.mean_axes, new.comparison.backend.mean_axes)
    assert not np.allclose(old.calibration.thresholds, new.calibration.thresholds)


def test_simulate_writes_a_manifest_of_different_lines():
    manifest(labelled_takes()[:2])
    assert sayso("simulate manifest.tsv --out lines --copies 2").exit_code == 0
    one, other = (read_audio(f"lines/000001-{copy}.wav") for copy in (1, 2))
    assert len(one) == len(other) == len(labelled_takes()[0].samples)
    assert not np.array_equal(one, other)
    assert "not empty" in sayso("simulate manifest.tsv --out lines").stderr
