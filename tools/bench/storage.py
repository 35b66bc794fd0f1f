"""What grows with the store: calls, enrolment and queries among few speakers and many, then export and backup."""

import sqlite3
import statistics
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice

from sayso.client import raw_audio
from sayso.client.pages import every
from sayso.daemon.admin.backups import backup
from sayso.daemon.admin.exports import export_speakers
from sayso.tools.bench.callers import ENCODING, Callers, enrolment_files
from sayso.tools.bench.driver import drive
from sayso.tools.bench.options import Figures, Options, Report
from sayso.tools.bench.process import Daemon, running_daemon
from sayso.tools.bench.speech import talkers
from sayso.tools.bench.tally import Tally, percentiles, timed

_FEW_SPEAKERS = 100
_CALLS = 300
_STORE_CALLS = 2000
_REPEATS = 20


def speakers(options: Options) -> Report:
    few = None
    for count in sorted((_FEW_SPEAKERS, options.speakers)):
        with running_daemon(options) as daemon:
            callers = Callers(daemon, talkers("phrase", options.manifest), count)
            stored_kb = _database_kb(daemon) / count
            figures = _verify_files(daemon, callers, options.calls or _CALLS) | _requests(daemon, callers)
            few = few or figures
            ratios = {f"{p}_over_fewest": figures[f"verify_{p}_ms"] / few[f"verify_{p}_ms"] for p in ("p50", "p99")}
            size_mb = sum(file.stat().st_size for file in daemon.settings.state.iterdir()) / 1e6
            sizes = {"resident_mb": daemon.resident_mb(), "store_mb": size_mb, "per_speaker_kb": stored_kb}
            yield f"{count:,} speakers", (ratios if figures is not few else {}) | figures | sizes


def _database_kb(daemon: Daemon) -> float:
    with closing(sqlite3.connect(daemon.settings.database)) as database:
        [(size,)] = database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    return float(size / 1000)


def _verify_files(daemon: Daemon, callers: Callers, calls: int) -> Figures:
    """Whole files one at a time, since a stream would hide the voiceprint's look-up behind its audio."""
    tally, seconds = Tally(), []
    for planned in list(islice(callers.plan(), calls)):
        verify = partial(daemon.client.verify, planned.speaker, raw_audio(planned.audio, ENCODING), planned.phrase)
        seconds.append(timed(tally.add, planned, verify))
    return percentiles("verify", seconds) | tally.figures()


def _requests(daemon: Daemon, callers: Callers) -> Figures:
    client = daemon.client
    ((phrase, files),) = enrolment_files(callers.voices[0]).items()
    requests: dict[str, Callable[[int], object]] = {
        "enrol_three_takes": lambda number: client.enroll(f"newcomer-{number}", files, phrase),
        "show": lambda number: client.show(f"newcomer-{number}"),
        "list_page": lambda _: client.speakers(callers.name(callers.count // 2)),
        "status": lambda _: client.status(),
        "delete": lambda number: client.delete(f"newcomer-{number}"),
    }
    return {f"{name}_ms": _median_ms(request) for name, request in requests.items()}


def store(options: Options) -> Report:
    most = options.calls or _STORE_CALLS
    for count in (max(2, most // 10), max(2, most)):
        with running_daemon(options) as daemon:
            callers = Callers(daemon, talkers("phrase", options.manifest), count)
            tally = drive(daemon.client, islice(callers.plan(), count), min(count, options.concurrent), 1000)
            yield f"{count:,} speakers, each with a call", _whole_store(daemon) | tally.figures()


def _whole_store(daemon: Daemon) -> Figures:
    client = daemon.client
    return {
        "list_all_ms": 1000 * timed(list, every(client.speakers)),
        "audit_all_ms": 1000 * timed(list, every(client.audit)),
        "audit_one_speaker_ms": _median_ms(lambda number: client.audit(speaker=Callers.name(number))),
        "audit_no_match_ms": _median_ms(lambda _: client.audit(actor="nobody")),
        "export_ms": 1000 * timed(export_speakers, daemon.settings, daemon.folder / "export"),
        "backup_ms": 1000 * timed(backup, daemon.settings, daemon.folder / "backup"),
    }


def _median_ms(request: Callable[[int], object]) -> float:
    return 1000 * statistics.median(timed(request, number) for number in range(_REPEATS))
