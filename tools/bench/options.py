"""What a run of the benchmarks is given, and what each gives back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Figures = dict[str, Any]  # a name ends in its unit
Report = Iterator[tuple[str, Figures]]  # each measurement's title and figures, as soon as it is made


@dataclass(frozen=True)
class Options:
    world: Path | None = None
    second_opinion: str | None = None
    manifest: Path | None = None
    calls: int | None = None  # None: each scenario's own number
    concurrent: int = 200
    chunk_ms: int = 20
    cores: int = 1
    speakers: int = 100_000
    trials: int = 1_000_000
    postgresql: str | None = None
