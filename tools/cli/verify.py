"""`sayso verify`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sayso.tools.cli.options import FILE, channel_option, microphone_options, require_one_source, with_client
from sayso.tools.cli.output import tell, to_json

if TYPE_CHECKING:
    from sayso.client import Client, Result
    from sayso.client.replies import Change

# decision -> exit status, heading, colour
VERDICTS = {
    "accept": (0, "Accepted", "green"),
    "reject": (1, "Rejected", "red"),
    "undecided": (3, "Undecided", "yellow"),
}
STATES = {"verified": "accept", "mismatch": "reject", "listening": "undecided"}


def show_change(change: Change, as_json: bool) -> None:
    if as_json:
        click.echo(to_json(change))
    else:
        tell(f"{change.at_s:6.1f} s  {change.state} ({change.reason})", colour=VERDICTS[STATES[change.state]][2])


def show_result(result: Result) -> None:
    _, heading, colour = VERDICTS[result.decision]
    tell(f"{heading} ({result.reason}). {result.message}", colour=colour)
    if result.score is not None:
        tell(f"  Voice score {result.score:+.1f}; the higher, the more like the enrolled voice.")
    if result.adapted:
        tell(f"  The voiceprint learned from this call (update {result.update}).")
    elif result.update is not None:
        tell(f"  Update {result.update} waits for `sayso confirm`.")


@click.command()
@click.argument("speaker")
@click.argument("file", type=FILE, required=False)
@click.option("--phrase", help="What is said. Not needed if the speaker has only one phrase.")
@click.option("--prompt", metavar="ID", help="The id from `sayso prompt`, in place of a phrase; with --mic, 'new'.")
@microphone_options
@click.option("--follow", is_flag=True, help="With --mic: follow free speech until Ctrl-C, and show each change.")
@channel_option
@click.option("--adapt/--no-adapt", default=True, help="Whether the voiceprint may learn from this call (it may).")
@click.option("--call", metavar="ID", help="Names the telephone call, so that its attempts count as one.")
@click.option("--false-accept-rate", type=float, help="A stricter rate than the daemon's, for this attempt.")
@with_client
def verify(
    client: Client,
    speaker: str,
    file: Path | None,
    phrase: str | None,
    prompt: str | None,
    mic: bool,
    device: str | None,
    follow: bool,
    channel: int | None,
    adapt: bool,
    call: str | None,
    false_accept_rate: float | None,
    as_json: bool,
) -> None:
    """Check whether a voice is the speaker it claims to be.

    Exits with 0 to accept, 1 to reject, 2 on an error, and 3 if undecided (ask the caller to try again).
    """
    require_one_source(file is not None, mic)
    if follow:
        if not mic or phrase or prompt:
            raise click.UsageError("--follow needs --mic, and listens to free speech: give no phrase or prompt.")
        from sayso.tools.cli.live import follow_live
        from sayso.tools.microphone.capture import find_device

        microphone = find_device(device)
        watch = client.monitor(speaker, adapt=adapt, call=call, false_accept_rate=false_accept_rate)
        changes = follow_live(microphone, watch, lambda change: show_change(change, as_json))
        sys.exit(VERDICTS[STATES[changes[-1].state if changes else "listening"]][0])
    if file is not None:
        result = client.verify(
            speaker,
            file,
            phrase,
            prompt=prompt,
            adapt=adapt,
            call=call,
            false_accept_rate=false_accept_rate,
            channel=channel,
        )
    elif prompt not in (None, "new"):
        raise click.UsageError("With --mic, use --prompt new: it draws the words and shows them.")
    else:
        from sayso.tools.cli.live import verify_live
        from sayso.tools.microphone.capture import find_device

        microphone, drawn = find_device(device), client.prompt(speaker) if prompt else None
        stream = client.stream(
            speaker,
            None if drawn else phrase,
            prompt=drawn.id if drawn else None,
            adapt=adapt,
            call=call,
            false_accept_rate=false_accept_rate,
        )
        result = verify_live(microphone, stream, drawn.phrase if drawn else phrase)
    if as_json:
        click.echo(to_json(result))
    else:
        show_result(result)
    sys.exit(VERDICTS[result.decision][0])
