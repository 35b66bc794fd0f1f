"""`sayso world`: training and inspecting world files."""

from pathlib import Path

import click

from sayso.tools.cli.options import EXISTING_FILE, NEW_FILE, check_out
from sayso.tools.cli.output import count, json_option, report, tell
from sayso.tools.cli.progress import progress_bars


@click.group()
def world() -> None:
    """Train or inspect a world model."""


@world.command()
@click.argument("manifest", type=EXISTING_FILE)
@click.option("--out", required=True, type=NEW_FILE, help="The world file to write.")
@click.option("--preset", type=click.Choice(["default", "paper"]), default="default", help="paper: LPCC and MAP alone.")
@click.option("--mixtures", type=click.IntRange(1, 8), default=1, help="Gaussians a state.")
@click.option("--scoring", type=click.Choice(["normal", "reverse", "fuse", "fuse-threshold"]), default="normal")
@click.option("--norm", type=click.Choice(["none", "z", "t", "zt"]), default="none", help="Score normalisation.")
def train(manifest: Path, out: Path, preset: str, mixtures: int, scoring: str, norm: str) -> None:
    """Learn your own phrases from other people saying them.

    MANIFEST has the columns audio, speaker and phrase, with paths relative to it.
    """
    from sayso.models.fitting.training import PRESETS, train_world
    from sayso.models.phrase_text import canonical_phrase
    from sayso.tools.lists.manifest import listed_takes

    check_out(out, manifest)
    takes = listed_takes(manifest)
    with progress_bars() as progress:
        trained = train_world(takes, preset, mixtures, progress, scoring, norm)
    out.write_bytes(trained.data)
    if skipped := sorted({canonical_phrase(take.phrase) for take in takes} - {"", *trained.phrases}):
        least = PRESETS[preset].least_speakers
        names = ", ".join(f'"{phrase}"' for phrase in skipped[:10]) + (", ..." if len(skipped) > 10 else "")
        tell(f"Left untrained, since fewer than {least} speakers say them twice: {names}", colour="yellow", err=True)
    tell(f"Wrote {out}: {count(len(trained.phrases), 'phrase')} from {count(len(takes), 'take')}.", err=True)


@world.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@json_option
def show(file: Path | None, as_json: bool) -> None:
    """Describe a world file, or the built-in model."""
    from sayso.models.world import World

    shown = World.load(file)
    states = {phrase: hmm.gaussians.states for phrase, hmm in shown.phrases.items()}
    report(
        as_json,
        {"id": shown.id, "preset": shown.preset, "bytes": len(shown.data), "phrases": states},
        f"World {shown.id}: {shown.preset} preset, {len(shown.data) / 1e6:.1f} MB, {count(len(states), 'phrase')}",
        *(f'  "{phrase}": {number} states' for phrase, number in states.items()),
    )
