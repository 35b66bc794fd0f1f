"""Commands that help a speaker who keeps failing."""

from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import with_client
from sayso.tools.cli.output import local_time, report, table

if TYPE_CHECKING:
    from sayso.client import Client
    from sayso.client.replies import ExplainedCall

_CALLS_SHOWN = 10


def _row(call: ExplainedCall) -> tuple[str, ...]:
    entry = call.entry
    numbers = ("" if each is None else f"{each:+.1f}" for each in (entry.score, entry.threshold))
    why = call.why + (" It can be vouched for." if call.vouch_until else "")
    return local_time(entry.at), entry.call or "", entry.decision or "", *numbers, why


@click.command()
@click.argument("speaker")
@with_client
def explain(client: Client, speaker: str, as_json: bool) -> None:
    """Say why a speaker's recent calls failed, and what to do."""
    found = client.explain(speaker)
    calls = table(("time", "call", "decision", "score", "needed", "why"), list(map(_row, found.calls[:_CALLS_SHOWN])))
    report(as_json, found, found.summary, *found.advice, *(["", *calls] if found.calls else []))


@click.command()
@click.argument("speaker")
@click.argument("call")
@with_client
def vouch(client: Client, speaker: str, call: str, as_json: bool) -> None:
    """Have a voiceprint learn from a call that was wrongly rejected.

    Do this only when the caller's identity has been established another way. `sayso explain` lists the calls, and
    `sayso revoke` undoes it.
    """
    done = client.vouch(speaker, call)
    report(as_json, done, done.message)
