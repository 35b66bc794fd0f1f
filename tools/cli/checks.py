"""Commands that say whether things are working."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sayso.tools.cli.options import endpoint_option, key_option, settings_options, with_client
from sayso.tools.cli.output import count, json_option, report, report_rows, tell

if TYPE_CHECKING:
    from sayso.client import Client


@click.command()
@with_client
def status(client: Client, as_json: bool) -> None:
    """Describe the running daemon."""
    found = client.status()
    report(
        as_json,
        found,
        f"sayso {found.version} at {client.endpoint}, up for {timedelta(seconds=round(found.uptime_s))}",
        f"{count(found.speakers, 'speaker')} in {found.store}, {count(found.live_calls, 'live call')}",
        f"Model {found.world[:12]} ({found.preset}), false-accept target {100 * found.false_accept_rate:g}%",
        *(
            f"{count(each.voiceprints, 'voiceprint')} on model {each.world[:12]}"
            + ("" if each.current else ", moving to this one as their speakers call")
            for each in found.models
        ),
        *([each.describe() for each in found.thresholds] or ["The thresholds are the model's own."]),
        f"Your role: {found.role}",
    )


@click.command()
@with_client
def health(client: Client, as_json: bool) -> None:
    """Exit with 0 if the daemon takes calls and can store results."""
    done = client.health()
    report(as_json, done, done.message)


@click.command()
@json_option
def devices(as_json: bool) -> None:
    """List the microphones."""
    from sayso.tools.microphone.capture import input_devices

    header = ("number", "name", "rate", "")
    report_rows(as_json, input_devices(), header, lambda d: (d.number, d.name, d.rate, "default" * d.default), "")


@click.command()
@settings_options
@endpoint_option
@key_option
@json_option
def doctor(endpoint: str | None, key: Path | None, as_json: bool, **flags: Any) -> None:
    """Look for the usual set-up faults, and say how to fix them.

    Exits with 1 if it finds any.
    """
    from sayso.tools.doctor import examine

    findings = examine(flags, endpoint, key)
    if as_json:
        report(as_json, findings)
    else:
        for finding in findings:
            colour = {"ok": None, "note": "yellow", "fault": "red"}[finding.level]
            tell(f"{finding.level:5}  {finding.subject:10}  {finding.message}", colour=colour)
    sys.exit(1 if any(finding.level == "fault" for finding in findings) else 0)
