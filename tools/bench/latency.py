"""The wait from a call's last chunk to its verdict, with calls paced in real time: alone, and beside heavy work."""

import multiprocessing
import os
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import count, islice
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from sayso.client import Client, SaysoError, raw_audio
from sayso.daemon.admin.backups import backup
from sayso.daemon.settings import Settings
from sayso.dsp.arrays import RATE, Floats
from sayso.dsp.refusal import Refusal
from sayso.tools.bench.callers import BYTES_PER_MS, ENCODING, Callers, Planned, enrolment_files
from sayso.tools.bench.driver import drive
from sayso.tools.bench.options import Figures, Options, Report
from sayso.tools.bench.process import PATIENCE_SECONDS, Daemon, running_daemon
from sayso.tools.bench.speech import MODES, talkers
from sayso.tools.bench.tally import Tally, percentiles, timed
from sayso.tools.bench.throughput import cost, prepared

_CALLS = 800
_ROUNDS = 4  # calls on each line
_TURNS = 3
_HOUR_BYTES = 3_600_000 * BYTES_PER_MS

Chore = Callable[[Client, Settings, int], None]  # one round of other work, given its number


def latency(options: Options) -> Report:
    with running_daemon(options) as daemon:
        calls = prepared(daemon, options, options.calls or _CALLS, edit=ending_with_speech)
        yield f"{options.concurrent} calls in real time", paced(daemon, options, calls) | _flush_time(daemon.folder)


def realtime(options: Options) -> Report:
    for mode in MODES:
        with running_daemon(options) as daemon:
            rounds = _ROUNDS if mode in ("phrase", "prompt") else _ROUNDS // 2  # free speech goes on for longer
            calls = prepared(daemon, options, options.calls or rounds * options.concurrent, mode)
            run = partial(drive, daemon.client, calls, options.concurrent, options.chunk_ms, paced=True)
            yield f"{mode}: {options.concurrent} calls in real time", cost(daemon, run)


def calibration(options: Options) -> Report:
    """One large store is served without self-calibration and with it, by turns."""
    size = options.calls or _CALLS
    with running_daemon(options) as first:
        plan = Callers(first, talkers("phrase", options.manifest), options.speakers).plan(ending_with_speech)
        first.stop()
        p99s: dict[bool, list[float]] = {False: [], True: []}
        for is_on in (False, True) * _TURNS:
            with running_daemon(options, state=first.settings.state, self_calibrate=is_on) as daemon:
                drive(daemon.client, islice(plan, options.concurrent // 10), 1, 1000)
                figures = paced(daemon, options, list(islice(plan, size)))
                p99s[is_on].append(figures["verdict_p99_ms"])
    without, within = map(statistics.median, p99s.values())
    summary = {"p99_without_ms": p99s[False], "p99_with_ms": p99s[True], "with_over_without": within / without}
    yield f"self-calibration among {options.speakers:,} speakers", summary | figures


def interference(options: Options) -> Report:
    chores: dict[str, tuple[Chore, float]] = {
        "bulk enrolment": (_enrol, 0),
        "backups": (_back_up, 0.5),
        "one-hour uploads": (_upload, 0.5),
    }
    with running_daemon(options) as daemon:
        size = options.calls or _CALLS
        calls = prepared(daemon, options, size * (1 + len(chores)), edit=ending_with_speech)
        alone = paced(daemon, options, calls[:size])
        yield "alone", alone | _flush_time(daemon.folder)
        for turn, (title, (chore, rest_s)) in enumerate(chores.items(), 1):
            with _in_background(daemon.settings, chore, rest_s) as done:
                figures = paced(daemon, options, calls[turn * size : (turn + 1) * size])
            if "verdict_p99_ms" in figures.keys() & alone.keys():
                done["p99_over_alone"] = figures["verdict_p99_ms"] / alone["verdict_p99_ms"]
            yield f"during {title}", done | figures


def ending_with_speech(samples: Floats) -> Floats:
    """Given silence, the daemon would end the call by itself, on a chunk that the client cannot know."""
    last_loud = np.flatnonzero(np.abs(samples) > 0.2 * np.abs(samples).max())[-1:].sum()
    return samples[: last_loud + RATE // 10]


def paced(daemon: Daemon, options: Options, calls: list[Planned]) -> Figures:
    waits: list[float] = []

    def run() -> Tally:
        tally = drive(daemon.client, calls, options.concurrent, options.chunk_ms, paced=True)
        waits.extend(tally.waits_s)
        return tally

    figures = cost(daemon, run)
    return percentiles("verdict", waits) | {"timed_calls": len(waits)} | figures


def _flush_time(folder: Path) -> Figures:
    """Each verdict waits for a commit, and so for the disk."""
    seconds = []
    with (folder / "flush").open("wb", buffering=0) as file:
        for _ in range(200):
            file.write(bytes(4096))
            seconds.append(timed(os.fsync, file))
    return percentiles("disk_flush", seconds)


@contextmanager
def _in_background(settings: Settings, chore: Chore, rest_s: float) -> Iterator[Figures]:
    """Repeat a chore in another process, where it cannot hold up the clock of the timed calls."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_repeat, args=(settings, chore, rest_s, theirs))
    process.start()
    theirs.close()
    done: Figures = {}
    try:
        ours.recv()
        yield done
        ours.send("stop")
        seconds = ours.recv()
        done |= {"rounds": len(seconds), "round_p50_ms": 1000 * statistics.median(seconds)}
    except EOFError, BrokenPipeError:
        raise Refusal("bench_failed", "The work beside the timed calls failed.") from None
    finally:
        process.kill()
        process.join()


def _repeat(settings: Settings, chore: Chore, rest_s: float, pipe: Connection) -> None:
    with Client(settings.endpoints[0], timeout=PATIENCE_SECONDS) as client:
        chore(client, settings, 0)
        pipe.send("started")
        seconds = []
        for number in count(1):
            seconds.append(timed(chore, client, settings, number))
            if pipe.poll(rest_s):
                break
    pipe.send(seconds)


def _enrol(client: Client, settings: Settings, number: int) -> None:
    client.enroll(f"newcomer-{number}", *_newcomer())


@cache
def _newcomer() -> tuple[list[bytes], str]:
    ((phrase, files),) = enrolment_files(talkers("phrase", None)[0]).items()
    return files, phrase


def _back_up(client: Client, settings: Settings, number: int) -> None:
    out = settings.state.parent / "backup.db"
    backup(settings, out)
    out.unlink()


def _upload(client: Client, settings: Settings, number: int) -> None:
    """An hour of audio as one file, which is refused, and then down a stream, which takes the first minute."""
    hour = b"\xff" * _HOUR_BYTES
    with suppress(SaysoError):
        client.verify(Callers.name(0), raw_audio(hour, ENCODING))
    call = client.stream(Callers.name(0), encoding=ENCODING)
    call.send(hour)
    call.finish()
