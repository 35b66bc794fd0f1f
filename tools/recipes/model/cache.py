"""Results of the recipe's stages, kept in a folder so that a stopped run goes on where it was."""

import pickle
from collections.abc import Callable
from pathlib import Path


def cached[Result](path: Path, make: Callable[[], Result]) -> Result:
    if path.exists():
        with path.open("rb") as file:
            kept: Result = pickle.load(file)
        return kept
    result = make()
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as file:
        pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
    unfinished.replace(path)
    return result
