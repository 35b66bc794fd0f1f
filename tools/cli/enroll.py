"""`sayso enroll` and `sayso bulk-enroll`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import FILE, channel_option, microphone_options, require_one_source, with_client
from sayso.tools.cli.output import describe_files, phrase_name, report, tell

if TYPE_CHECKING:
    from sayso.client import Client
    from sayso.client.audio import AudioSource
    from sayso.client.replies import Enrolled

other_voice_option = click.option(
    "--other-voice", is_flag=True, help="For an admin: enrol a voice that does not match the speaker's other phrases."
)


@click.command()
@click.argument("speaker")
@click.argument("files", type=FILE, nargs=-1)
@click.option("--phrase", default="", help="The words of every take. Leave it out for free speech.")
@microphone_options
@channel_option
@click.option("--replace", is_flag=True, help="Replace the speaker's voiceprint for this phrase.")
@click.option("--consent", metavar="TEXT", help="Record how the speaker agreed, such as a form's number.")
@other_voice_option
@with_client
def enroll(
    client: Client,
    speaker: str,
    files: tuple[Path, ...],
    phrase: str,
    mic: bool,
    device: str | None,
    channel: int | None,
    replace: bool,
    consent: str | None,
    other_voice: bool,
    as_json: bool,
) -> None:
    """Make a speaker's voiceprint from recordings or the microphone.

    Give two or three takes of one --phrase, in any language. With no phrase, give ten seconds or more of any speech.
    """
    require_one_source(bool(files), mic)

    def submit(takes: Sequence[AudioSource]) -> Enrolled:
        return client.enroll(speaker, takes, phrase, replace=replace, consent=consent, other_voice=other_voice)

    if mic:
        from sayso.tools.cli.live import enrol_live
        from sayso.tools.guided import require_not_enrolled
        from sayso.tools.microphone.capture import find_device

        microphone = find_device(device)
        if not replace:
            require_not_enrolled(client, speaker, phrase)
        enrolled = enrol_live(client, microphone, phrase, submit)
    else:
        from sayso.tools.takes import load_take

        if not phrase:
            tell("No --phrase was given, so this is an enrolment for free speech.", err=True)
        enrolled = submit([load_take(file, channel) for file in files])
    lines = describe_files(files, enrolled.takes)
    report(as_json, enrolled, *lines, f"Enrolled {enrolled.speaker} with {phrase_name(enrolled.phrase)}.")


@click.command()
@click.argument("manifest", type=FILE)
@other_voice_option
@with_client
def bulk_enroll(client: Client, manifest: Path, other_voice: bool, as_json: bool) -> None:
    """Enrol many speakers from a CSV or TSV file.

    One row a take, with the columns speaker and audio (a path, relative to the file), and optionally phrase, consent
    and channel. Voiceprints that exist are passed over, so run it again to resume. Exits with 1 if any failed.
    """
    from sayso.tools.lists.bulk import Problem, enrol_group, read_groups

    groups = read_groups(manifest)
    totals = Counter(enrolled=0, skipped=0, failed=0)
    problems: list[Problem] = []
    try:
        with click.progressbar(groups, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()) as remaining:
            for rows in remaining:
                outcome, found = enrol_group(client, rows, other_voice)
                totals[outcome] += 1
                problems += found
    finally:
        for problem in problems:
            tell(": ".join(filter(None, [problem.where, problem.speaker, problem.message])), err=True)
        summary = "Voiceprints: {enrolled} enrolled, {skipped} already there, {failed} failed.".format(**totals)
        if totals.total() < len(groups):
            tell(f"{summary} Run the same command again to carry on.", err=True)
    report(as_json, {**totals, "problems": [problem._asdict() for problem in problems]}, summary)
    sys.exit(1 if totals["failed"] else 0)
