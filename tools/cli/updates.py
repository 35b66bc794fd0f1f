"""Commands on what a voiceprint has learned from calls."""

from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import with_client
from sayso.tools.cli.output import local_time, phrase_name, report, table

if TYPE_CHECKING:
    from sayso.client import Client

phrase_option = click.option("--phrase", help="Only this phrase; '' is free speech. Default: all of them.")


@click.command()
@click.argument("speaker")
@phrase_option
@with_client
def history(client: Client, speaker: str, phrase: str | None, as_json: bool) -> None:
    """List the updates made from a speaker's calls."""
    found = client.history(speaker, phrase)
    rows = [
        (each.update, local_time(each.made_at), phrase_name(each.phrase), each.state, f"{each.score:+.1f}")
        for each in found.updates
    ]
    lines = table(("update", "made", "phrase", "state", "score"), rows)
    report(as_json, found, *(lines if rows else [f"{speaker} has no updates."]))


@click.command()
@click.argument("speaker")
@click.argument("update", type=int)
@with_client
def confirm(client: Client, speaker: str, update: int, as_json: bool) -> None:
    """Confirm that an update was the speaker's, so that a waiting one takes effect."""
    done = client.confirm(speaker, update)
    report(as_json, done, done.message)


@click.command()
@click.argument("speaker")
@click.argument("update", type=int)
@with_client
def revoke(client: Client, speaker: str, update: int, as_json: bool) -> None:
    """Take one update out of a voiceprint."""
    done = client.revoke(speaker, update)
    report(as_json, done, done.message)


@click.command()
@click.argument("speaker")
@click.option("--to", type=int, default=0, metavar="UPDATE", help="The last update to keep. Default: keep none.")
@phrase_option
@with_client
def rollback(client: Client, speaker: str, to: int, phrase: str | None, as_json: bool) -> None:
    """Return a voiceprint to its enrolment, or to an update."""
    done = client.rollback(speaker, to, phrase)
    report(as_json, done, done.message)
