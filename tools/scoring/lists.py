"""A whole trial list, with its files shared among processes if it is long."""

import multiprocessing
import os
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import groupby
from pathlib import Path

from threadpoolctl import threadpool_limits

from sayso.daemon.engine.policy import Policy
from sayso.dsp.refusal import Refusal
from sayso.models.world import World
from sayso.tools.lists.tables import Table
from sayso.tools.scoring.models import Model
from sayso.tools.scoring.trials import PHRASES_KEPT, Claimed, Outcome, Trials

_TRIALS_A_PROCESS = 20_000  # fewer would not repay its start
_MOST_PROCESSES = 8  # unless asked for: each takes up to 500 MB

Claims = Sequence[Claimed]

_trials: Trials  # in a worker process


def score_list(
    world: World,
    policy: Policy,
    models: Mapping[str, Model],
    table: Table,
    jobs: int | None,
    progress: Callable[[int], None],
) -> list[Outcome]:
    names, phrases = table.filled("model"), table["phrase"]
    earlier = _earlier_attempts(names, table["call"])
    visits = _visits(table, models)
    paths = [path for path, _ in visits]
    claims = ([(names[row], phrases[row], earlier[row]) for row in own] for _, own in visits)
    jobs = jobs or min(os.cpu_count() or 1, _MOST_PROCESSES, len(table) // _TRIALS_A_PROCESS)
    if jobs > 1:
        by_file = _in_processes(jobs, (world.data, policy, models), paths, claims)
    else:
        by_file = map(Trials(world, policy, models).of_file, paths, claims, strict=True)
    outcomes: dict[int, Outcome] = {}
    for (_, own), found in zip(visits, by_file, strict=True):
        outcomes.update(zip(own, found, strict=True))
        progress(len(outcomes))
    return [outcomes[row] for row in range(len(table))]


def _earlier_attempts(names: Sequence[str], calls: Sequence[str]) -> list[int | None]:
    """For each row, how many rows of its call come before it. None for a row of no call."""
    runs = groupby(zip(names, calls, strict=True))
    return [number if call else None for (_, call), rows in runs for number, _ in enumerate(rows)]


def _visits(table: Table, models: Mapping[str, Model]) -> list[tuple[Path, list[int]]]:
    """Each file with its rows, in the order of work.

    A file that is tried against more custom HMMs than are kept would have each of them made anew. Analysing it again
    costs far less, so such files are gone through in rounds, with one block of models in each.
    """
    rows: dict[Path, list[int]] = defaultdict(list)
    for row, path in enumerate(table.paths("audio")):
        rows[path].append(row)
    if (
        sum(word.part.states.size > 0 for model in models.values() for word in model.voiceprints.values())
        <= PHRASES_KEPT
    ):
        return list(rows.items())
    rounds: dict[int, list[tuple[Path, list[int]]]] = defaultdict(list)
    for path, own in rows.items():
        own.sort(key=table["model"].__getitem__)
        for first in range(0, len(own), PHRASES_KEPT):
            rounds[first].append((path, own[first : first + PHRASES_KEPT]))
    return [visit for visits in rounds.values() for visit in visits]


def _in_processes(
    jobs: int, shared: tuple[bytes, Policy, Mapping[str, Model]], paths: Iterable[Path], claims: Iterable[Claims]
) -> Iterator[list[Outcome]]:
    try:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker, shared) as pool:
            yield from pool.map(_of_file, paths, claims)
    except BrokenProcessPool:
        raise Refusal("worker_lost", "A scoring process died, perhaps for lack of memory. Lower --jobs.") from None


def _start_worker(world: bytes, policy: Policy, models: Mapping[str, Model]) -> None:
    global _trials
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    threadpool_limits(1)
    _trials = Trials(World.from_bytes(world), policy, models)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _of_file(path: Path, claims: Claims) -> list[Outcome]:
    return _trials.of_file(path, claims)
