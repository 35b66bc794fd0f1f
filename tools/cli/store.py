"""Commands that copy, move or repair the store."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import FILE, with_settings
from sayso.tools.cli.output import report

if TYPE_CHECKING:
    from sayso.daemon.settings import Settings

skip_option = click.option("--skip-damaged", is_flag=True, help="Go on without damaged speakers, and name them.")


def _done(as_json: bool, message: str) -> None:
    report(as_json, {"message": message}, message)


@click.command()
@click.argument("out", type=FILE)
@click.option("--new-key", type=FILE, help="Put the copy under a new key, and write that here. For changing the key.")
@skip_option
@with_settings
def backup(settings: Settings, out: Path, new_key: Path | None, skip_damaged: bool, as_json: bool) -> None:
    """Copy the whole store to a file, while the daemon runs.

    The copy is useless without the store's key, which it does not hold.
    """
    from sayso.daemon.admin import backups

    _done(as_json, backups.backup(settings, out, skip_damaged=skip_damaged, new_key=new_key))


@click.command()
@click.argument("backup", type=FILE)
@click.option("--key", type=FILE, help="The store.key that was in use when the backup was made.")
@click.option(
    "--erasures-from",
    metavar="STORE",
    help="The old sayso.db, a later backup or a postgresql:// URL. What has been erased there stays erased.",
)
@skip_option
@with_settings
def restore(
    settings: Settings, backup: Path, key: Path | None, erasures_from: str | None, skip_damaged: bool, as_json: bool
) -> None:
    """Make a new store from a backup."""
    from sayso.daemon.admin import backups

    _done(as_json, backups.restore(settings, backup, key, erasures_from=erasures_from, skip_damaged=skip_damaged))


@click.command()
@click.argument("out", type=FILE)
@click.argument("speakers", nargs=-1)
@skip_option
@with_settings
def export(settings: Settings, out: Path, speakers: tuple[str, ...], skip_damaged: bool, as_json: bool) -> None:
    """Write some or all speakers to a file, for another deployment.

    With no SPEAKERS, the opt-outs and the watchlist go too. The file is encrypted with a new key,
    which is written to OUT.key.
    """
    from sayso.daemon.admin import exports

    _done(as_json, exports.export_speakers(settings, out, speakers, skip_damaged=skip_damaged))


@click.command()
@click.argument("file", type=FILE)
@click.option("--key", type=FILE, help="The key that `sayso export` wrote. Default: FILE.key.")
@click.option("--replace", is_flag=True, help="Replace the voiceprints of speakers who are already enrolled here.")
@skip_option
@with_settings
def import_speakers(
    settings: Settings, file: Path, key: Path | None, replace: bool, skip_damaged: bool, as_json: bool
) -> None:
    """Add the speakers from an exported file."""
    from sayso.daemon.admin import exports

    _done(as_json, exports.import_speakers(settings, file, key, replace, skip_damaged=skip_damaged))


@click.command()
@click.argument("url")
@with_settings
def move_store(settings: Settings, url: str, as_json: bool) -> None:
    """Move a SQLite deployment to an empty PostgreSQL database.

    URL is postgresql://USER@HOST/DATABASE. Stop the daemon first.
    """
    from sayso.daemon.admin import backups

    _done(as_json, backups.move_store(settings, url))


@click.command()
@with_settings
def trust_clock(settings: Settings, as_json: bool) -> None:
    """Say that the clock is right, after a long stop or a jump.

    The retention periods then go by it, which may erase speakers at once.
    """
    from sayso.daemon.admin import housekeeping

    _done(as_json, housekeeping.trust_clock(settings))
