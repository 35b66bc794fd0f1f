"""The built-in model, from the corpus, by one seeded command.

python -m sayso.tools.recipes.builtin CORPUS --cache FOLDER --out models/builtin.world
"""

from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from sayso.models.frontend.network import Network
from sayso.models.world import World
from sayso.tools.cli.progress import progress_bars
from sayso.tools.recipes.model.back_end import fit_world
from sayso.tools.recipes.model.batches import Batches, Sampling
from sayso.tools.recipes.model.corpus import Corpus
from sayso.tools.recipes.model.report import report


def _trained_network(corpus: Corpus) -> Network:
    from sayso.tools.recipes.model.network import Design
    from sayso.tools.recipes.model.training import Schedule, train_network

    batches = Batches(corpus.spectra(), corpus.speechless(), corpus.lines, Sampling())
    return train_network(batches, Design(), Schedule(), corpus.cache / "checkpoint", corpus.progress)


@click.command()
@click.argument("folder", metavar="CORPUS", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--cache",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder of your own for 5 GB of finished stages, from which a stopped run resumes.",
)
@click.option("--keep-network", is_flag=True, help="Refit all but the present built-in network. Needs no torch.")
def main(folder: Path, out: Path, cache: Path, keep_network: bool) -> None:
    """Train the built-in model, and print its errors on held-out speakers.

    CORPUS holds background.tsv, voices.tsv, world.tsv and noise/.
    """
    cache.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), progress_bars() as progress:
        corpus = Corpus(folder, cache, progress)
        network = World.builtin().front_end.network if keep_network else None
        world, trials = fit_world(network or _trained_network(corpus), corpus)
    out.write_bytes(world.data)
    click.echo(report(world, trials))


if __name__ == "__main__":
    main()
