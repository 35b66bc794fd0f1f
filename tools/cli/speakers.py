"""Commands that list, describe and erase speakers."""

import sys
from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import with_client
from sayso.tools.cli.output import count, local_time, phrase_name, printable, report, report_rows, table

if TYPE_CHECKING:
    from sayso.client import Client
    from sayso.client.replies import SpeakerSummary, VoiceprintSummary

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first. Scripts are never asked.")


def ask(question: str, yes: bool) -> None:
    if not yes and sys.stdin.isatty():
        click.confirm(printable(f"{question} This cannot be undone."), abort=True, err=True)


def _model(voiceprint: VoiceprintSummary) -> str:
    moving = "" if voiceprint.upgraded == 1 else f" ({voiceprint.upgraded:.0%} of the way to the daemon's)"
    return voiceprint.world[:12] + moving


def _summary_row(summary: SpeakerSummary) -> tuple[str, ...]:
    locked_until = local_time(summary.locked_until) if summary.locked_until else ""
    models = ", ".join(dict.fromkeys(world[:12] for world in summary.worlds))
    return summary.speaker, ", ".join(map(phrase_name, summary.phrases)), locked_until, models


@click.command()
@with_client
def list_speakers(client: Client, as_json: bool) -> None:
    """List the enrolled speakers."""
    from sayso.client.pages import every

    header = ("speaker", "phrases", "locked until", "model")
    report_rows(as_json, every(client.speakers), header, _summary_row, "Nobody is enrolled yet. Try `sayso enroll`.")


@click.command()
@click.argument("speaker")
@with_client
def show(client: Client, speaker: str, as_json: bool) -> None:
    """Describe a speaker's voiceprints, lock and consent."""
    found = client.show(speaker)
    lock = f"locked until {local_time(found.locked_until)}" if found.locked_until else "not locked"
    consent = f"{found.consent} ({local_time(found.consent_at)})" if found.consent_at else "none recorded"
    rows = [
        (phrase_name(each.phrase), each.takes, each.updates, local_time(each.enrolled_at), _model(each))
        for each in found.voiceprints
    ]
    report(
        as_json,
        found,
        f"{found.speaker}: {lock}, {count(found.failures, 'failed attempt')} in a row",
        f"Last used: {local_time(found.used_at)}",
        f"Consent: {consent}",
        "",
        *table(("phrase", "takes", "updates", "enrolled", "model"), rows),
    )


@click.command()
@click.argument("speaker")
@click.option("--phrase", help="Erase only this phrase's voiceprint; '' is free speech.")
@yes_option
@with_client
def delete(client: Client, speaker: str, phrase: str | None, yes: bool, as_json: bool) -> None:
    """Erase a speaker's voice data."""
    ask(f"Erase {speaker}?" if phrase is None else f"Erase {speaker}'s voiceprint for {phrase_name(phrase)}?", yes)
    done = client.delete(speaker, phrase)
    report(as_json, done, done.message)


@click.command()
@click.argument("speaker")
@yes_option
@with_client
def opt_out(client: Client, speaker: str, yes: bool, as_json: bool) -> None:
    """Erase a speaker, and refuse to enrol them again.

    `sayso consent` lifts the refusal.
    """
    ask(f"Erase {speaker} and refuse to enrol them again?", yes)
    done = client.opt_out(speaker)
    report(as_json, done, done.message)


@click.command()
@click.argument("speaker")
@click.argument("how")
@with_client
def consent(client: Client, speaker: str, how: str, as_json: bool) -> None:
    """Record a speaker's consent, and lift their opt-out.

    HOW says how they agreed, such as "web form 1042".
    """
    done = client.opt_in(speaker, how)
    report(as_json, done, done.message)
