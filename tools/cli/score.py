"""`sayso score`: trial lists through the engine, with no daemon."""

from pathlib import Path

import click

from sayso.tools.cli.options import EXISTING_FILE, NEW_FILE, check_out, world_option
from sayso.tools.cli.output import count, tell
from sayso.tools.cli.progress import progress_bars


@click.command()
@world_option
@click.option("--enroll", required=True, type=EXISTING_FILE, help="Columns model, phrase, audio, step.")
@click.option("--trials", required=True, type=EXISTING_FILE, help="Columns model, phrase, audio, and maybe call.")
@click.option("--out", required=True, type=NEW_FILE, help="Gets model, audio, score, decision, reason.")
@click.option("--false-accept-rate", type=click.FloatRange(0.0001, 0.1), default=0.01, show_default=True)
@click.option("--self-calibrate/--no-self-calibrate", default=True, help="Set the thresholds from the models (on).")
@click.option("--second-opinion", metavar="MODEL", help="A speaker model in ONNX: a file, a folder or a hub name.")
@click.option("--reverse", is_flag=True, help="Score each enrolment on its test instead, for `evaluate --reverse`.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Processes.  [default: one a core, up to 8, for long lists]")
def score(
    world_file: Path | None,
    enroll: Path,
    trials: Path,
    out: Path,
    false_accept_rate: float,
    self_calibrate: bool,
    second_opinion: str | None,
    reverse: bool,
    jobs: int | None,
) -> None:
    """Score a list of trials as the daemon would."""
    from threadpoolctl import threadpool_limits

    from sayso.daemon.engine.opinion import SecondOpinion
    from sayso.daemon.engine.policy import Policy
    from sayso.daemon.opinion_model import load_embedder
    from sayso.models.world import World
    from sayso.tools.lists.tables import read_table, write_table
    from sayso.tools.scoring.lists import score_list
    from sayso.tools.scoring.models import build_models
    from sayso.tools.scoring.population import Population
    from sayso.tools.scoring.trials import in_reverse

    if second_opinion and not self_calibrate:
        raise click.UsageError("A second opinion is weighed on the enrolled speakers, so it needs self-calibration.")
    check_out(out, world_file, enroll, trials)
    world = World.load(world_file)
    table = read_table(trials, ["model", "audio"], ["phrase", "call"])
    world = in_reverse(world) if reverse else world
    population = Population(world, SecondOpinion(load_embedder(second_opinion)) if second_opinion else None)
    with threadpool_limits(1), progress_bars() as progress:
        models, refused = build_models(world, enroll, population)
        policy = population.policy(false_accept_rate) if self_calibrate else Policy(false_accept_rate)
        outcomes = score_list(world, policy, models, table, jobs, lambda done: progress("Scoring", done, len(table)))
    rows = zip(table["model"], table["audio"], outcomes, strict=True)
    columns = ["model", "audio", "score", "decision", "reason"]
    write_table(
        out, columns, ((model, audio, value and round(value, 5), *rest) for model, audio, (value, *rest) in rows)
    )
    if refused:
        reasons = ", ".join(f"{reason} {number}" for reason, number in refused.most_common())
        tell(f"The daemon would refuse {count(refused.total(), 'enrolment take')}: {reasons}.", err=True)
