"""`sayso calibrate`: thresholds from an operator's own calls."""

from pathlib import Path

import click

from sayso.tools.cli.options import EXISTING_FILE, NEW_FILE, check_out, world_option
from sayso.tools.cli.output import json_option, report, table
from sayso.tools.cli.progress import progress_bars

_KINDS = {"trained": "trained phrases", "laid": "other phrases", "free": "free speech"}


@click.command()
@click.argument("manifest", type=EXISTING_FILE)
@world_option
@click.option("--out", required=True, type=NEW_FILE, help="The recalibrated world file to write.")
@json_option
def calibrate(manifest: Path, world_file: Path | None, out: Path, as_json: bool) -> None:
    """Fit the false-accept rate to your own callers and lines.

    MANIFEST has the columns audio, speaker and phrase (empty for free speech). Use calls that the world was not
    trained on, each take from a call of its own.
    """
    from sayso.models.fitting.recalibration import recalibrate
    from sayso.models.world import World
    from sayso.tools.lists.manifest import listed_takes

    check_out(out, manifest)
    with progress_bars() as progress:
        world, found = recalibrate(World.load(world_file), listed_takes(manifest, phrases=False), progress)
    out.write_bytes(world.data)
    header = ["for", "speakers", "genuine trials", "impostor trials", "false accepts before", "refitted"]
    rows = [
        (
            _KINDS[e.kind],
            e.speakers,
            e.genuine,
            e.impostor,
            _percent(e.false_accepts_before),
            "yes" if e.enough else "no: too few calls",
        )
        for e in found
    ]
    plain = [vars(evidence) | {"refitted": evidence.enough} for evidence in found]
    report(as_json, {"id": world.id, "kinds": plain}, *table(header, rows), f"Wrote {out}. Serve it with --world.")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
