"""Prometheus metrics, served on loopback."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sayso.client import reasons
from sayso.client.replies import Failure, Result
from sayso.daemon.service.context import Service
from sayso.daemon.service.thresholds import thresholds
from sayso.dsp.refusal import Refusal

if TYPE_CHECKING:
    from prometheus_client import Metric

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)
_THRESHOLD_GAUGES = {
    "speakers": "Speakers that a threshold rests on",
    "trials": "Impostor trials that a threshold rests on",
    "shift": "Deviations by which a threshold is stricter than the model's own",
    "false_accept_rate": "The share of those trials that it admits",
    "nearest_false_accept_rate": "The same among the nearest tenth of impostors",
    "extrapolated": "1 if the trials are too few to show the rate that is asked for",
}


class Metrics:
    def __init__(self, port: int, service: Service) -> None:
        import prometheus_client as prometheus  # loaded only by daemons that are asked for metrics

        self._service = service
        self._decisions = prometheus.Counter("sayso_decisions", "Verifications decided", ["decision", "reason"])
        self._errors = prometheus.Counter("sayso_errors", "Requests answered with an error", ["reason"])
        # Each starts at 0, or a rate would miss its first event.
        for decision, names in reasons.DECISIONS.items():
            for reason in names:
                self._decisions.labels(decision, reason)
        for names in reasons.ERRORS.values():
            for reason in names:
                self._errors.labels(reason)
        self._updates = prometheus.Counter("sayso_updates", "Calls that a voiceprint learned from")
        self._latency = prometheus.Histogram(
            "sayso_verdict_seconds", "From the end of a call's audio to its verdict", buckets=_BUCKETS
        )
        prometheus.Gauge("sayso_live_calls", "Streams that are open").set_function(lambda: service.live_calls)
        prometheus.REGISTRY.register(self)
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

    def collect(self) -> Iterator[Metric]:
        """The thresholds, as they are at each scrape."""
        from prometheus_client.core import GaugeMetricFamily

        current = thresholds(self._service)
        for field, meaning in _THRESHOLD_GAUGES.items():
            gauge = GaugeMetricFamily(f"sayso_threshold_{field}", meaning, labels=["world", "kind", "length"])
            for each in current:
                if (value := getattr(each, field)) is not None:
                    gauge.add_metric([each.world[:12], each.kind, each.length], float(value))
            yield gauge
