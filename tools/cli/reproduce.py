"""`sayso reproduce`: the experiments behind the documented figures."""

from importlib import import_module
from pathlib import Path

import click

EXPERIMENTS = {"hmm": "hmm_paper", "gmm": "gmm_paper", "defences": "defences"}


@click.command()
@click.argument("experiment", type=click.Choice(list(EXPERIMENTS)))
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
def reproduce(experiment: str, corpus: Path) -> None:
    """Run a published experiment on a corpus, and print its tables.

    hmm is the text-dependent paper; gmm is the paper on normalisation and reverse scoring; defences measures
    adaptation, the replay check and the watchlist. CORPUS holds world.tsv, calls.tsv and noise/.
    """
    from threadpoolctl import threadpool_limits

    recipe = import_module(f"sayso.tools.recipes.{EXPERIMENTS[experiment]}")
    with threadpool_limits(1):
        for text in recipe.reproduce(corpus):
            click.echo(text)
