"""What a gateway adds: the same paced calls, sent straight to the daemon, with tickets, and as Twilio media streams."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from sayso.client import Call, Client, Result
from sayso.client.replies import CallState, Ticket
from sayso.gateway.settings import Address
from sayso.tools.bench.callers import Planned
from sayso.tools.bench.carrier import AUTH_TOKEN, PUBLIC_URL, Carrier, result_of
from sayso.tools.bench.driver import Connection, drive
from sayso.tools.bench.latency import ending_with_speech, paced
from sayso.tools.bench.options import Figures, Options, Report
from sayso.tools.bench.process import Daemon, cpu_seconds, resident_mb, running, running_daemon
from sayso.tools.bench.tally import Tally, percentiles
from sayso.tools.bench.throughput import prepared

_CALLS = 2000
_TICKET_SECONDS = 600


@dataclass
class _LateTally(Tally):
    """Fetches the results after the run, so that fetching them delays no call."""

    _unread: list[tuple[Planned, Callable[[], Result], int | None]] = field(default_factory=list)

    def add(self, planned: Planned, answer: Callable[[], Any], sent_bytes: int | None = None) -> None:
        self._unread.append((planned, answer, sent_bytes))

    def read_results(self) -> None:
        for entry in self._unread:
            super().add(*entry)


class _TicketHolder:
    """A client whose streams present tickets. It gives the daemon the same work as a gateway does."""

    def __init__(self, client: Client, tickets: list[Ticket]) -> None:
        self.poll = client.poll
        self._client = client
        self._tickets = iter(tickets)

    def stream(self, speaker: str, phrase: str | None, encoding: str) -> _Joined:
        ticket = next(self._tickets)
        return _Joined(self._client.join(ticket.ticket, encoding), partial(result_of, self._client, ticket))


class _Joined:
    def __init__(self, call: Call[CallState], result: Callable[[], Result]) -> None:
        self.when_done, self.send, self.end, self.cancel = call.when_done, call.send, call.end, call.cancel
        self.finish = result


def gateway(options: Options) -> Report:
    with running_daemon(options) as daemon:
        size = options.calls or _CALLS
        calls = prepared(daemon, options, 3 * size, edit=ending_with_speech)
        direct = paced(daemon, options, calls[:size])
        yield f"{options.concurrent} calls in real time, straight to the daemon", direct
        holder = _TicketHolder(daemon.client, _tickets(daemon, calls[size : 2 * size]))
        ticketed = _paced_with_tickets(daemon, options, holder, calls[size : 2 * size])
        yield "the same with tickets", _added("tickets_add", direct, ticketed) | ticketed
        carried = _through_gateway(daemon, options, calls[2 * size :])
        added = _added("gateway_adds", ticketed, carried) | _added("both_add", direct, carried)
        yield "the same as Twilio streams, through one gateway", added | carried


def _added(name: str, before: Figures, after: Figures) -> Figures:
    timed = [p for p in ("p50", "p99") if f"verdict_{p}_ms" in before.keys() & after.keys()]
    return {f"{name}_{p}_ms": after[f"verdict_{p}_ms"] - before[f"verdict_{p}_ms"] for p in timed}


def _tickets(daemon: Daemon, calls: list[Planned]) -> list[Ticket]:
    return [daemon.client.create_call(call.speaker, phrase=call.phrase, expires_in_s=_TICKET_SECONDS) for call in calls]


def _paced_with_tickets(daemon: Daemon, options: Options, connection: Connection, calls: list[Planned]) -> Figures:
    tally = _LateTally()
    started, cpu_before = time.perf_counter(), daemon.cpu_seconds()
    drive(connection, calls, options.concurrent, options.chunk_ms, paced=True, tally=tally)
    seconds, cpu = time.perf_counter() - started, daemon.cpu_seconds() - cpu_before
    tally.read_results()
    figures = {"timed_calls": len(tally.waits_s), "seconds": seconds, "daemon_share_of_a_core": cpu / seconds}
    figures["mean_streams"] = tally.audio_s / seconds  # with the ramps at both ends
    return percentiles("verdict", tally.waits_s) | figures | tally.figures()


def _through_gateway(daemon: Daemon, options: Options, calls: list[Planned]) -> Figures:
    arguments = ["gateway", "--listen", "127.0.0.1:0", "--public-url", PUBLIC_URL]
    variables = {"SAYSO_ENDPOINT": daemon.client.endpoint, "TWILIO_AUTH_TOKEN": AUTH_TOKEN}
    with running(arguments, variables, daemon.folder / "gateway.log") as (pid, ready):
        carrier = Carrier(Address("127.0.0.1", urlsplit(ready["url"]).port), _tickets(daemon, calls), daemon.client)
        cpu_before = cpu_seconds(pid)
        with carrier.selector:
            figures = _paced_with_tickets(daemon, options, carrier, calls)
        cpu = cpu_seconds(pid) - cpu_before
        return {
            "gateway_cpu_per_frame_us": 1e6 * cpu / carrier.frames,
            "gateway_share_of_a_core": cpu / figures["seconds"],
            "gateway_resident_mb": resident_mb(pid),
        } | figures
