"""Commands for prompts, locks and the watchlist."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import FILE, channel_option, with_client
from sayso.tools.cli.output import describe_files, local_time, report, report_rows

if TYPE_CHECKING:
    from sayso.client import Client


@click.command()
@click.argument("speaker")
@click.option("--words", type=int, default=5, help="How many words to draw (5).")
@with_client
def prompt(client: Client, speaker: str, words: int, as_json: bool) -> None:
    """Draw random words for a caller to say, against recordings.

    The speaker must have enrolled each word, such as the ten digits, as a phrase of its own.
    """
    drawn = client.prompt(speaker, words)
    usage = f"Good for one `sayso verify --prompt {drawn.id}`, until {local_time(drawn.expires_at)}."
    report(as_json, drawn, f"Ask the caller to say: {drawn.phrase}", usage)


@click.command()
@click.argument("speaker")
@with_client
def unlock(client: Client, speaker: str, as_json: bool) -> None:
    """Lift the lock that failed attempts put on a speaker."""
    done = client.unlock(speaker)
    report(as_json, done, done.message)


@click.group()
def watchlist() -> None:
    """Keep voices of known fraudsters, to be refused on any account."""


@watchlist.command("add")
@click.argument("label")
@click.argument("files", type=FILE, nargs=-1, required=True)
@channel_option
@with_client
def watch(client: Client, label: str, files: tuple[Path, ...], channel: int | None, as_json: bool) -> None:
    """Add a voice, from ten seconds or more of its speech."""
    added = client.watch(label, files, channel=channel)
    report(as_json, added, *describe_files(files, added.takes), f"Added {label} to the watchlist.")


@watchlist.command("list")
@with_client
def list_watched(client: Client, as_json: bool) -> None:
    """List the voices."""
    from sayso.client.pages import every

    voices = every(client.watchlist)
    report_rows(
        as_json, voices, ("label", "added"), lambda v: (v.label, local_time(v.added_at)), "The watchlist is empty."
    )


@watchlist.command("remove")
@click.argument("label")
@with_client
def unwatch(client: Client, label: str, as_json: bool) -> None:
    """Erase a voice."""
    done = client.unwatch(label)
    report(as_json, done, done.message)
