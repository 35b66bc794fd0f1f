"""The daemon's CPU time for each second of audio, by mode, chunk size, transport, store and client."""

import asyncio
import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from sayso.client import AsyncClient, Client
from sayso.daemon.admin.keys import add_key
from sayso.dsp.arrays import RATE, Floats
from sayso.dsp.refusal import Refusal
from sayso.tools.bench.callers import BYTES_PER_MS, Callers, Edit, Planned, names_needed
from sayso.tools.bench.driver import drive
from sayso.tools.bench.options import Figures, Options, Report
from sayso.tools.bench.process import PATIENCE_SECONDS, Daemon, running_daemon
from sayso.tools.bench.speech import MODES, talkers
from sayso.tools.bench.tally import Tally

_CALLS = 1000
_WARM_UP_CALLS = 10
_LONG_CHUNK_MS = 200  # so that the client leaves the cores to the daemon
_SILENCE_SECONDS = 20


def cpu(options: Options) -> Report:
    with running_daemon(options) as daemon:
        yield f"{options.concurrent} calls in {options.chunk_ms} ms chunks", _streamed(daemon, options)


def modes(options: Options) -> Report:
    for mode in MODES:
        with running_daemon(options) as daemon:
            yield mode, _streamed(daemon, options, mode)


def chunks(options: Options) -> Report:
    for chunk_ms in (10, 20, 1000):
        with running_daemon(options) as daemon:
            calls = [replace(each, is_ungathered=True) for each in prepared(daemon, options, options.calls or _CALLS)]
            run = partial(drive, daemon.client, calls, options.concurrent, chunk_ms)
            yield f"{chunk_ms} ms chunks, each in a frame of its own", cost(daemon, run)


def cores(options: Options) -> Report:
    rates = []
    for count in (1, max(options.cores, 2)):
        with running_daemon(replace(options, cores=count)) as daemon:
            calls, started = prepared(daemon, options, options.calls or 3 * _CALLS), time.perf_counter()
            figures = cost(daemon, partial(drive, daemon.client, calls, options.concurrent, _LONG_CHUNK_MS))
            rates.append(figures["audio_s"] / (time.perf_counter() - started))
            yield f"cores = {count}", {"audio_s_per_s": rates[-1], "over_one_core": rates[-1] / rates[0]} | figures


def silence(options: Options) -> Report:
    def after_silence(samples: Floats) -> Floats:
        level = np.quantile(samples[: len(samples) // 160 * 160].reshape(-1, 160).std(axis=1), 0.05)
        return np.concatenate([np.random.default_rng(len(samples)).normal(0, level, _SILENCE_SECONDS * RATE), samples])

    with running_daemon(options) as daemon:
        calls = prepared(daemon, options, options.calls or _CALLS // 4, edit=after_silence)
        figures = cost(daemon, lambda: drive(daemon.client, calls, options.concurrent, options.chunk_ms))
        yield f"{_SILENCE_SECONDS} s of silence, then the phrase", figures


def curve(options: Options) -> Report:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        endpoint = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    with running_daemon(options, tcp=endpoint) as daemon:
        add_key(daemon.settings, "bench", "admin", daemon.folder / "bench.key")
        with Client(endpoint, key=daemon.folder / "bench.key", timeout=PATIENCE_SECONDS) as client:
            yield "CURVE over loopback TCP", _streamed(replace(daemon, client=client), options)


def postgresql(options: Options) -> Report:
    assert options.postgresql is not None
    with _scratch_database(options.postgresql) as url, running_daemon(options, store=url) as daemon:
        yield "PostgreSQL, without the server's own CPU time", _streamed(daemon, options)


def clients(options: Options) -> Report:
    with running_daemon(options) as daemon:
        count = options.calls or _CALLS
        calls = prepared(daemon, options, 2 * count)
        runs: dict[str, Callable[[], Tally]] = {
            "blocking client": lambda: drive(daemon.client, calls[:count], options.concurrent, options.chunk_ms),
            "asyncio client": lambda: asyncio.run(_drive_tasks(daemon.client.endpoint, iter(calls[count:]), options)),
        }
        for title, run in runs.items():
            started = time.process_time()
            figures = cost(daemon, run)
            yield title, {"client_cpu_per_audio_s": (time.process_time() - started) / figures["audio_s"]} | figures


def prepared(
    daemon: Daemon, options: Options, calls: int, mode: str = "phrase", edit: Edit = lambda samples: samples
) -> list[Planned]:
    """Fill the store, warm the daemon up, and make the audio of `calls` further calls."""
    voices = talkers(mode, options.manifest)
    names = names_needed(voices, calls + _WARM_UP_CALLS, options.concurrent, matured=bool(options.second_opinion))
    plan = Callers(daemon, voices, names).plan(edit, monitored=mode == "monitor")
    drive(daemon.client, islice(plan, _WARM_UP_CALLS), 1, 1000)
    return list(islice(plan, calls))


def cost(daemon: Daemon, run: Callable[[], Tally]) -> Figures:
    before = daemon.cpu_seconds()
    tally = run()
    return {
        "cpu_per_audio_s": (daemon.cpu_seconds() - before) / tally.audio_s,
        "resident_mb": daemon.resident_mb(),
        "audio_s": tally.audio_s,
    } | tally.figures()


def _streamed(daemon: Daemon, options: Options, mode: str = "phrase") -> Figures:
    calls = prepared(daemon, options, options.calls or _CALLS, mode)
    return cost(daemon, lambda: drive(daemon.client, calls, options.concurrent, options.chunk_ms))


async def _drive_tasks(endpoint: str, calls: Iterator[Planned], options: Options) -> Tally:
    tally, size = Tally(), options.chunk_ms * BYTES_PER_MS

    async def keep_line_busy(client: AsyncClient) -> None:
        for planned in calls:
            call = await client.stream(planned.speaker, planned.phrase, planned.encoding)
            sent = 0
            while sent < len(planned.audio) and not call.done:
                await call.send(planned.audio[sent : sent + size])
                sent += size
                await asyncio.sleep(0)
            answer = asyncio.ensure_future(call.finish())
            await asyncio.wait([answer])
            tally.add(planned, answer.result, min(sent, len(planned.audio)))

    async with AsyncClient(endpoint, timeout=PATIENCE_SECONDS) as client:
        await asyncio.gather(*(keep_line_busy(client) for _ in range(options.concurrent)))
    return tally


@contextmanager
def _scratch_database(url: str) -> Iterator[str]:
    """A new database on the server at `url`, so that the one it names is left alone."""
    from sqlalchemy import make_url

    try:
        import psycopg
    except ImportError:
        raise Refusal("bench_failed", "PostgreSQL needs its driver: pip install 'sayso[postgresql]'.") from None
    name = f"sayso_bench_{secrets.token_hex(6)}"
    try:
        with psycopg.connect(url, autocommit=True, connect_timeout=10) as server:
            server.execute(f"CREATE DATABASE {name}")
            try:
                yield make_url(url).set(database=name).render_as_string(hide_password=False)
            finally:
                server.execute(f"DROP DATABASE {name} WITH (FORCE)")
    except psycopg.Error as error:
        raise Refusal("bench_failed", f"Cannot use a scratch database: {' '.join(str(error).split())}") from None
