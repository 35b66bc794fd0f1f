"""Printing for people and for programs. Names and phrases come from outside, so none may steer the terminal."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import IO, TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from sayso.client.replies import TakeReport


JSON_WANTED = "sayso.json"
# The daemon's messages serve every kind of client, so they name no options.
OPTION_FOR = {
    "already_enrolled": "--replace",
    "consent_required": "--consent",
    "which_channel": "--channel",
    "which_phrase": "--phrase",
}


def _remember_json(ctx: click.Context, _option: click.Parameter, wanted: bool) -> bool:
    ctx.meta[JSON_WANTED] = wanted
    return wanted


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember_json, help="Print the result, or the error, as JSON."
)


def printable(text: str) -> str:
    """`text` with control and direction-changing characters spelled out as escapes."""
    if text.isprintable():
        return text
    harmless = "\u200c\u200d\u00a0\u3000"  # joiners and spaces that ordinary spelling needs
    return "".join(c if c.isprintable() or c in harmless else c.encode("unicode_escape").decode() for c in text)


def tell(line: str, *, colour: str | None = None, err: bool = False) -> None:
    click.secho(printable(line), fg=colour, err=err)


def to_json(value: Any) -> str:
    from sayso.client import to_plain

    return json.dumps(to_plain(value))


def report(as_json: bool, value: Any, *lines: str) -> None:
    """Print `value` for a program, or else `lines` for a person."""
    if as_json:
        click.echo(to_json(value))
    else:
        for line in lines:
            tell(line)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lines of aligned columns."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def report_rows[Item](
    as_json: bool, items: Iterable[Item], header: Sequence[str], row: Callable[[Item], Sequence[object]], if_none: str
) -> None:
    """Print any number of items as a JSON array or as a table, holding only a batch at a time."""
    remaining = iter(items)
    first = True
    while batch := list(islice(remaining, 500)):
        if as_json:
            click.echo(("[" if first else ", ") + to_json(batch)[1:-1], nl=False)
        else:
            click.echo("\n".join(table(header, map(row, batch))[0 if first else 1 :]))
        first = False
    if first:
        report(as_json, [], if_none)
    elif as_json:
        click.echo("]")


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def phrase_name(phrase: str) -> str:
    return f'"{phrase}"' if phrase else "free speech"


def describe_take(take: TakeReport) -> str:
    speech_s, snr_db, clipped = take.quality
    measures = f"{speech_s:.1f} s of speech, {snr_db:.0f} dB above the noise, {clipped:.1%} clipped"
    return f"good ({measures})" if take.used else f"not used ({measures}). {take.message}"


def describe_files(files: Iterable[object], takes: Iterable[TakeReport]) -> list[str]:
    return [f"  {file}: {describe_take(take)}" for file, take in zip(files, takes, strict=False)]


class Failure(click.ClickException):
    """An expected error: one line on stderr, and under --json an object on stdout as well."""

    exit_code = 2

    def __init__(self, reason: str, message: str, takes: Sequence[TakeReport] = ()) -> None:
        super().__init__(message)
        self.reason = reason
        self.takes = list(takes)
        self.as_json = click.get_current_context().meta.get(JSON_WANTED, False)

    def show(self, file: IO[Any] | None = None) -> None:
        if self.as_json:
            from sayso.client import to_plain

            click.echo(json.dumps({"error": self.reason, "message": self.message, "takes": to_plain(self.takes)}))
        for number, take in enumerate(self.takes, 1):
            tell(f"  take {number}: {describe_take(take)}", err=True)
        hint = f" The option is {OPTION_FOR[self.reason]}." if self.reason in OPTION_FOR else ""
        tell(f"Error: {self.message}{hint}", err=True)
