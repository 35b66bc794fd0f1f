"""`sayso demo`."""

import click

from sayso.tools.cli.output import json_option, report, tell
from sayso.tools.cli.verify import show_result

NEXT_STEPS = """\
These voices were synthetic, so the results show the steps and say nothing of accuracy.
To try your own voice, run `sayso serve`, and in another terminal:
  sayso enroll me --mic --phrase "my voice is my password"
  sayso verify me --mic"""


@click.command()
@json_option
def demo(as_json: bool) -> None:
    """See it work on synthetic voices; needs no files or microphone."""
    tell("Starting a temporary daemon. The first start also compiles, and takes longer.", err=True)

    from sayso.client import to_plain
    from sayso.tools.demo import temporary_daemon, tour

    steps = []
    with temporary_daemon() as client:
        for step, result in tour(client):
            steps.append({"step": step, "result": to_plain(result)})
            if not as_json:
                click.secho(f"\n{len(steps)}. {step}", bold=True)
                if result is not None:
                    show_result(result)
    report(as_json, steps, "", *NEXT_STEPS.splitlines())
