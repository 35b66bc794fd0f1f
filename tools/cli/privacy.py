"""Commands that answer a speaker's request to see their data, or to be forgotten."""

from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import with_settings
from sayso.tools.cli.output import report, table
from sayso.tools.cli.speakers import ask, yes_option

if TYPE_CHECKING:
    from sayso.daemon.admin.privacy import Holding
    from sayso.daemon.settings import Settings


def _section(holding: Holding) -> list[str]:
    title, rows = holding.what.capitalize(), holding.records
    if not rows:
        return ["", f"{title}: none"]
    columns = [column for column in rows[0] if any(row[column] is not None for row in rows)]
    header = ["encrypted data" if column == "sealed" else column.replace("_", " ") for column in columns]
    cells = [["" if row[column] is None else row[column] for column in columns] for row in rows]
    return ["", f"{title}:", *(f"  {line}" for line in table(header, cells))]


@click.command()
@click.argument("speaker")
@with_settings
def disclose(settings: Settings, speaker: str, as_json: bool) -> None:
    """Print all that is held about a speaker, for an access request.

    It includes their pass-phrases, so check who is asking.
    """
    from sayso.daemon.admin import privacy

    found = privacy.disclose(settings, speaker)
    sections = (line for holding in found.holdings for line in _section(holding))
    report(as_json, found, f"What is held about {found.speaker}", "", *found.notes, *sections)


@click.command()
@click.argument("speaker")
@yes_option
@with_settings
def forget(settings: Settings, speaker: str, yes: bool, as_json: bool) -> None:
    """Erase a speaker, and their name from the audit trail."""
    from sayso.daemon.admin import privacy

    ask(f"Erase {speaker}, and their name from the audit trail?", yes)
    message = privacy.forget(settings, speaker)
    report(as_json, {"message": message}, message)
