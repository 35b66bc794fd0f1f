"""`sayso bench`: time real daemons and commands."""

import json
from importlib import import_module
from typing import Any

import click

from sayso.tools.cli.gateway import has_web_extra, require_web_extra
from sayso.tools.cli.options import EXISTING_FILE

# Scenario -> the module of sayso.tools.bench that has a function of that name.
SCENARIOS = {
    "cpu": "throughput",
    "modes": "throughput",
    "chunks": "throughput",
    "silence": "throughput",
    "curve": "throughput",
    "clients": "throughput",
    "postgresql": "throughput",
    "cores": "throughput",
    "realtime": "latency",
    "latency": "latency",
    "calibration": "latency",
    "interference": "latency",
    "gateway": "gateway",
    "speakers": "storage",
    "store": "storage",
    "soak": "endurance",
    "overload": "endurance",
    "startup": "commands",
    "train": "commands",
    "score": "commands",
}

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command()
@click.argument("scenarios", nargs=-1, type=click.Choice([*SCENARIOS, "all"]), metavar="[SCENARIO]...")
@click.option("--world", type=EXISTING_FILE, help="Use this world in place of the built-in one.")
@click.option("--second-opinion", metavar="MODEL", help="Give the daemons this speaker model in ONNX.")
@click.option("--cores", type=click.IntRange(1, 16), help="The daemons' setting of that name.  [default: 1]")
@click.option("--manifest", type=EXISTING_FILE, help="Real speech, not synthetic: audio, speaker, phrase, session.")
@click.option("--calls", type=click.IntRange(1), help="Calls in each measurement (takes, for train).")
@click.option("--concurrent", type=click.IntRange(1, 1000), help="Calls at once.  [default: 200]")
@click.option("--chunk-ms", type=click.IntRange(1, 1000), help="Audio in each message.  [default: 20]")
@click.option(
    "--speakers", type=click.IntRange(2), help="The large store of `speakers` and `calibration`.  [default: 100000]"
)
@click.option("--trials", type=click.IntRange(1), help="The long list of `score`.  [default: 1000000]")
@click.option("--postgresql", metavar="URL", help="A server on which `postgresql` may create and drop a database.")
@click.option("--peer-cpu", type=_POSITIVE, help="Another verifier's CPU seconds per audio second, for ratios.")
@click.option("--peer-ms", type=_POSITIVE, help="Another verifier's milliseconds for one take, for ratios.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def bench(
    scenarios: tuple[str, ...], peer_cpu: float | None, peer_ms: float | None, as_json: bool, **given: Any
) -> None:
    """Measure speed and memory on temporary daemons.

    \b
    cpu           CPU per audio second, and memory (the default)
    modes         the same for phrases, prompts, free speech and monitors
    realtime      the same four, paced as calls are
    chunks, silence, curve, clients, postgresql
                  the same, with one thing changed
    cores         audio scored each second, on one core and on more
    latency       last chunk to verdict, in real time
    interference  the same during enrolment, backups and uploads
    calibration   the same with self-calibration and without, in a large store
    gateway       the same through Twilio streams; needs the extra `web`
    speakers      few enrolled speakers against many
    store         list, audit, export and backup
    soak          many calls, a tenth of them broken
    overload      more calls than the limit
    startup       the daemon's start, --help and verify
    train, score  the batch commands at two sizes
    all           every one that can run: postgresql needs its URL

    The exit status is 1 if any reply was wrong or missing.
    """
    from sayso.tools.bench.options import Options

    options = Options(**{name: value for name, value in given.items() if value is not None})
    if "postgresql" in scenarios and not options.postgresql:
        raise click.UsageError("The postgresql scenario needs --postgresql URL.")
    if "all" in scenarios:
        can_run = {"postgresql": options.postgresql, "gateway": has_web_extra()}
        scenarios = tuple(name for name in SCENARIOS if can_run.get(name, True))
    if "gateway" in scenarios:
        require_web_extra()
    results: dict[str, dict[str, dict[str, Any]]] = {}
    for name in scenarios or ["cpu"]:
        for title, figures in getattr(import_module(f"sayso.tools.bench.{SCENARIOS[name]}"), name)(options):
            figures = results.setdefault(name, {})[title] = _ratios(figures, peer_cpu, peer_ms) | figures
            lines = (f"  {key.replace('_', ' '):24} {_shown(value)}" for key, value in figures.items())
            click.echo("\n".join([f"{name}: {title}", *lines]), err=as_json)
    if as_json:
        click.echo(json.dumps(results, indent=2))
    measured = (figures for scenario in results.values() for figures in scenario.values())
    if any(figures.get("wrong_replies") or figures.get("missing_replies") for figures in measured):
        raise SystemExit(1)


def _ratios(figures: dict[str, Any], peer_cpu: float | None, peer_ms: float | None) -> dict[str, float]:
    ratios = {}
    if cpu := figures.get("cpu_per_audio_s"):
        ratios["calls_per_core"] = 1 / cpu
        if peer_cpu:
            ratios["peer_cpu_over_ours"] = peer_cpu / cpu
    if peer_ms and "verdict_p99_ms" in figures:
        ratios["peer_ms_over_our_p99"] = peer_ms / figures["verdict_p99_ms"]
    return ratios


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{reason} {count:,}" for reason, count in value.items())
    if isinstance(value, list):
        return " ".join(map(_shown, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}"
