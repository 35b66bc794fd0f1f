"""`sayso audit`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import FILE, with_client
from sayso.tools.cli.output import local_time, report, report_rows

if TYPE_CHECKING:
    from sayso.client import Client
    from sayso.client.replies import AuditEntry

HEADER = ("time", "actor", "action", "speaker", "phrase", "decision", "reason", "score", "detail")


def _seconds(_ctx: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise click.BadParameter("write it as 2030-01-31, '2030-01-31 09:00' or 2030-01-31T09:00Z") from None


def _row(entry: AuditEntry) -> list[str]:
    score = None if entry.score is None else f"{entry.score:+.1f}"
    cells = (entry.actor, entry.action, entry.speaker, entry.phrase, entry.decision, entry.reason, score, entry.detail)
    return [local_time(entry.at), *(cell or "" for cell in cells)]


def _export(entries: Iterable[AuditEntry], out: Path) -> None:
    from sayso.client.replies import AuditEntry
    from sayso.tools.lists.tables import write_table

    if out.suffix.lower() not in (".csv", ".tsv"):
        raise click.BadParameter("the name must end in .csv or .tsv", param_hint="--out")
    rows = ((entry.id, datetime.fromtimestamp(entry.at, UTC).isoformat(), *entry[2:]) for entry in entries)
    out.touch(0o600, exist_ok=False)
    try:
        write_table(out, AuditEntry._fields, rows)
    except BaseException:
        out.unlink()  # part of a trail would pass for the whole
        raise


@click.command()
@click.option("--speaker", help="Only entries about this speaker.")
@click.option("--actor", help="Only what this client key asked for; 'local' is the daemon's own user.")
@click.option("--action", help="Only this action, such as verify, enroll or delete.")
@click.option("--decision", type=click.Choice(["accept", "reject", "undecided"]), help="Only this decision.")
@click.option("--since", metavar="TIME", callback=_seconds, help="From this local date or time, such as 2030-01-31.")
@click.option("--until", metavar="TIME", callback=_seconds, help="Before this local date or time.")
@click.option("--out", type=FILE, help="Write a new .csv or .tsv file, safe to open in a spreadsheet.")
@with_client
def audit(client: Client, out: Path | None, as_json: bool, **filters: object) -> None:
    """Show or export every decision and admin action."""
    from sayso.client.pages import every

    entries = every(client.audit, **filters)
    if out is None:
        report_rows(as_json, entries, HEADER, _row, "No entries match.")
    else:
        _export(entries, out)
        report(as_json, {"file": str(out)}, f"Wrote {out}.")
