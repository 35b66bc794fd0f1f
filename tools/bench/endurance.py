"""The daemon under very many calls, some of them broken, and under more at once than it takes."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice

import msgpack
import zmq

from sayso.client import wire
from sayso.client.requests import Open
from sayso.tools.bench.callers import BYTES_PER_MS, Callers, Planned, names_needed
from sayso.tools.bench.driver import Line, catch_up, drive
from sayso.tools.bench.options import Options, Report
from sayso.tools.bench.process import PATIENCE_SECONDS, running_daemon
from sayso.tools.bench.speech import MODES, talkers
from sayso.tools.bench.tally import Tally, percentiles, timed
from sayso.tools.bench.throughput import cost, prepared

_SOAK_CALLS = 10_000
_SOAK_IDLE_SECONDS = 5
_FAULT_EVERY = 10
_MONITOR_EVERY = 50
_MEMORY_READINGS = 10
_SECONDS_WATCHED = 12
_LIMIT_OVER_CONCURRENT = 10  # the default 200 then gives the daemon's default limit


def soak(options: Options) -> Report:
    total = options.calls or _SOAK_CALLS
    voices = talkers("phrase", options.manifest)
    with (
        running_daemon(options, idle_seconds=_SOAK_IDLE_SECONDS) as daemon,
        _Garbler(daemon.client.endpoint) as garbler,
    ):
        plan = Callers(daemon, voices, names_needed(voices, total, options.concurrent)).plan()
        talking = talkers("monitor", options.manifest)
        names = names_needed(talking, total // _MONITOR_EVERY, options.concurrent // _FAULT_EVERY + 1)
        monitors, memory = Callers(daemon, talking, names, "talker").plan(monitored=True), []

        def calls() -> Iterator[Planned]:
            faults = cycle(["cancelled", "dropped", "unknown speaker", "unknown encoding", "garbled"])
            for index, planned in enumerate(islice(plan, total), 1):
                if index % max(1, total // _MEMORY_READINGS) == 0:
                    memory.append(daemon.resident_mb())
                if index % _MONITOR_EVERY == 1:
                    yield replace(followed := next(monitors), kind=f"monitored, {followed.kind}")
                elif index % _FAULT_EVERY != _FAULT_EVERY // 2:
                    yield planned
                elif (fault := next(faults)) == "garbled":
                    garbler.send(index)
                else:
                    yield _broken(planned, fault)

        started = time.perf_counter()
        figures = cost(daemon, lambda: drive(daemon.client, calls(), options.concurrent, options.chunk_ms))
        garbler.collect(PATIENCE_SECONDS)
        figures["calls"] += garbler.sent
        figures["wrong_replies"] += garbler.answered - garbler.refused
        figures["missing_replies"] += garbler.sent - garbler.answered
        yield (
            f"{total:,} calls, a tenth of them broken and a fiftieth monitored",
            {"wall_s": time.perf_counter() - started, "resident_over_time_mb": memory}
            | figures
            | {"garbled": {"bad_request": garbler.refused}, "calls_left_open": daemon.client.status().live_calls},
        )


def _broken(planned: Planned, fault: str) -> Planned:
    start = replace(planned, kind=fault, audio=planned.audio[: 800 * BYTES_PER_MS])  # too little to end by itself
    return {
        "cancelled": replace(start, ending="cancel", must_end_in="abandoned"),
        "dropped": replace(start, ending="drop", must_end_in="abandoned"),
        "unknown speaker": replace(start, speaker="nobody", must_end_in="unknown_speaker"),
        "unknown encoding": replace(start, encoding="g729", must_end_in="bad_encoding"),
    }[fault]


class _Garbler:
    """A connection that sends frames which are no requests, as no client would."""

    def __init__(self, endpoint: str) -> None:
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        self._socket.connect(endpoint)
        self.sent = self.answered = self.refused = 0

    def send(self, number: int) -> None:
        request_id = number.to_bytes(wire.ID_BYTES)
        frames = [
            wire.encode_request(request_id, Open("alice"))[:-3],
            msgpack.packb([wire.VERSION, request_id, "open", {"speaker": number}]),
            b"\x91" * 200,
        ]
        self._socket.send(frames[self.sent % len(frames)])
        self.sent += 1
        self.collect(0)

    def collect(self, patience_s: float) -> None:
        while self.answered < self.sent and self._socket.poll(round(1000 * patience_s)):
            _, kind, fields = wire.decode_reply(self._socket.recv())
            self.answered += 1
            self.refused += kind == "error" and fields["reason"] == "bad_request"

    def __enter__(self) -> _Garbler:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close(linger=0)


def overload(options: Options) -> Report:
    for mode in MODES:
        yield from _overloaded(options, mode)


def _overloaded(options: Options, mode: str) -> Report:
    limit = _LIMIT_OVER_CONCURRENT * options.concurrent
    with running_daemon(options, max_calls=limit, idle_seconds=PATIENCE_SECONDS) as daemon:
        calls = prepared(daemon, replace(options, concurrent=limit // 2), limit, mode)
        tally, idle_mb = Tally(), daemon.resident_mb()
        lines = [Line(daemon.client, planned, tally) for planned in calls]
        for line in lines:
            line.call.opened()
        extra = [
            replace(planned, kind="beyond the limit", must_end_in="busy") for planned in calls[: options.concurrent]
        ]
        refusals = [timed(lambda one: Line(daemon.client, one, tally).settle(), planned) for planned in extra]
        readings = []
        for _ in range(_SECONDS_WATCHED):
            for line in lines:
                line.send_short_of_the_end(1000 * BYTES_PER_MS)
            catch_up(daemon.client)
            if daemon.client.status().live_calls > limit // 2:
                readings.append(1000 * (daemon.resident_mb() - idle_mb) / limit)
        full_mb = daemon.resident_mb()
        for line in lines:
            line.send(len(line.planned.audio))
        for line in lines:
            line.settle()
        memory = {"resident_mb": full_mb, "per_call_each_second_kb": readings}
        yield (
            f"{mode}: at a limit of {limit:,} calls",
            memory | percentiles("refusal", refusals) | tally.figures(),
        )
