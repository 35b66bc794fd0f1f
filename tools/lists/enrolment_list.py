"""The enrolment list that `score` and `evaluate` read: columns model, audio, phrase and step."""

from pathlib import Path
from typing import NamedTuple

from sayso.dsp.refusal import Refusal
from sayso.tools.lists.tables import read_table

_IS_UPDATE = {"enroll": False, "enrol": False, "": False, "adapt": True}


class Listed(NamedTuple):
    model: str
    phrase: str
    audio: Path
    is_update: bool


def read_enrolment_list(path: Path) -> list[Listed]:
    table = read_table(path, ["model", "audio"], ["phrase", "step"])
    if not len(table):
        raise Refusal("bad_table", f"{path} lists no takes to enrol.")
    steps = map(bool, table.coded("step", _IS_UPDATE))
    return list(map(Listed, table.filled("model"), table["phrase"], table.paths("audio"), steps, strict=True))
