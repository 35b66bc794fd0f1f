"""Prometheus metrics, served on loopback."""

from collections.abc import Callable

from sayso.client.replies import Failure, Result
from sayso.dsp.refusal import Refusal

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class Metrics:
    def __init__(self, port: int, live_calls: Callable[[], float]) -> None:
        import prometheus_client as prometheus  # loaded only by daemons that are asked for metrics

        self._decisions = prometheus.Counter("sayso_decisions", "Verifications decided", ["decision", "reason"])
        self._errors = prometheus.Counter("sayso_errors", "Requests answered with an error", ["reason"])
        self._updates = prometheus.Counter("sayso_updates", "Calls that a voiceprint learned from")
        self._latency = prometheus.Histogram(
            "sayso_verdict_seconds", "From the end of a call's audio to its verdict", buckets=_BUCKETS
        )
        prometheus.Gauge("sayso_live_calls", "Streams that are open").set_function(live_calls)
        try:
            prometheus.start_http_server(port, "127.0.0.1")
        except OSError as error:
            raise Refusal("cannot_listen", f"Cannot serve metrics on 127.0.0.1:{port}: {error.strerror}.") from None

    def note(self, reply: Result | Failure, waited: float | None) -> None:
        if isinstance(reply, Failure):
            self._errors.labels(reply.reason).inc()
            return
        self._decisions.labels(reply.decision, reply.reason).inc()
        if reply.update is not None:
            self._updates.inc()
        if waited is not None:
            self._latency.observe(waited)
