"""Audio files on disk, and samples as the bytes that a caller would send."""

import io
from pathlib import Path

import numpy as np
import soundfile

from sayso.dsp.arrays import RATE, Floats
from sayso.dsp.files import decode_file
from sayso.dsp.refusal import Refusal

MAX_FILE_BYTES = 1 << 28

_SUBTYPES = {"s16le": "PCM_16", "ulaw": "ULAW", "alaw": "ALAW"}


def read_audio(path: str | Path, channel: int | None = None, max_seconds: float = 60) -> Floats:
    """Mono samples at 8 kHz. A Refusal names the file, also when it is missing."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Refusal(
                "too_long", f"The file is over {MAX_FILE_BYTES >> 20} MB. Cut it to the part with the speech."
            )
        return decode_file(path.read_bytes(), path.suffix, channel, max_seconds)
    except OSError as error:
        raise Refusal("bad_audio", f"{path}: {error.strerror}.") from None
    except Refusal as refusal:
        raise Refusal(refusal.reason, f"{path}: {refusal.message}") from None


def wav_bytes(samples: Floats) -> bytes:
    """A 16-bit WAV file."""
    return _written(samples, "WAV", "PCM_16")


def encode(samples: Floats, encoding: str) -> bytes:
    """A headerless stream in "s16le", "ulaw" or "alaw"."""
    return _written(samples, "RAW", _SUBTYPES[encoding])


def _written(samples: Floats, container: str, subtype: str) -> bytes:
    whole = np.clip(np.rint(samples * 32768), -32767, 32767).astype(np.int16)
    out = io.BytesIO()
    soundfile.write(out, whole, RATE, subtype, "LITTLE", container)
    return out.getvalue()
