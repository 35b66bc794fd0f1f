"""Lists of labelled recordings: columns audio, speaker and, where the words are fixed, phrase."""

from pathlib import Path
from typing import NamedTuple

from sayso.dsp.arrays import Floats
from sayso.dsp.refusal import Refusal
from sayso.models.fitting.labelled import LabelledTake
from sayso.tools.audio import read_audio
from sayso.tools.lists.tables import read_table

LONGEST_TAKE_S = 600


class ListedTake(NamedTuple):
    audio: Path
    speaker: str
    phrase: str

    @property
    def samples(self) -> Floats:
        """Read each time, since a long list's audio would fill the memory."""
        return read_audio(self.audio, max_seconds=LONGEST_TAKE_S)


def read_manifest(path: Path, phrases: bool = True) -> list[LabelledTake]:
    """With all the audio in memory."""
    return [LabelledTake(take.samples, take.speaker, take.phrase) for take in listed_takes(path, phrases)]


def listed_takes(path: Path, phrases: bool = True) -> list[ListedTake]:
    """Without `phrases`, that column may be absent."""
    table = read_table(
        path, ["audio", "speaker", "phrase"] if phrases else ["audio", "speaker"], [] if phrases else ["phrase"]
    )
    if not len(table):
        raise Refusal("bad_table", f"{path} lists no recordings.")
    return list(map(ListedTake, table.paths("audio"), table.filled("speaker"), table["phrase"], strict=True))
