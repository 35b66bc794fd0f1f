"""The bytes of an audio file -> mono samples at the telephone rate, or a refusal that says why not."""

import io
import re
from typing import Any

import numpy as np
import soundfile
import soxr

from sayso.dsp.arrays import RATE, Floats
from sayso.dsp.refusal import Refusal

MAX_RATE = 192_000
MAX_CHANNELS = 8

# Asterisk's headerless files: (libsndfile subtype, sample rate, bytes in a whole sample or codec frame)
HEADERLESS = {
    "sln": ("PCM_16", 8000, 2),
    "sln16": ("PCM_16", 16000, 2),
    "ulaw": ("ULAW", 8000, 1),
    "alaw": ("ALAW", 8000, 1),
    "gsm": ("GSM610", 8000, 33),
}

_BLOCK_FRAMES = 1 << 16
_UNSET_SIZE = 0x7F00_0000  # programs that write to a pipe cannot know the length, and claim this much or more
_LOGGED_SIZE = re.compile(r"^\s*(?:data|SSND|Data Size|Riff size|riff)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_SPHERE_COUNT = re.compile(rb"sample_count -i (\d{1,18})")
_CUT_OFF = "The audio file is cut off or damaged. Copy or record it again."


class _ForwardReader(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read, which fails at the end of a FLAC stream that states no length."""

    def seekable(self) -> bool:
        return False


class _Source(io.BytesIO):
    """A damaged header can ask for a place before the start, and an error in a C callback only prints a traceback."""

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        try:
            return super().seek(offset, whence)
        except (ValueError, OverflowError):
            return self.tell()


def decode_file(data: bytes, suffix: str = "", channel: int | None = None, max_seconds: float = 60) -> Floats:
    """`suffix` matters only for headerless formats, and `channel` counts from 1.

    Raises Refusal: bad_audio, which_channel or too_long.
    """
    if not data:
        raise Refusal("bad_audio", "The audio file is empty.")
    source = _Source(_with_open_length(data))
    with _open(source, _headerless_layout(data, suffix)) as file:
        _check_header(file, channel, max_seconds)
        sides, frames = _read(file, max_seconds)
        if _is_cut_off(file, data, frames):
            raise Refusal("bad_audio", _CUT_OFF)
        if file.format == "MP3" and frames == file.frames and not _mp3_states_length(data):
            _check_mp3_was_read(source, len(data))
    if not len(sides):
        raise Refusal("bad_audio", "The audio file holds no samples.")
    if not np.isfinite(sides).all():
        raise Refusal("bad_audio", "The audio holds NaN or infinite samples. Export it again.")
    peak = np.abs(sides).max()
    if peak > 2:  # a float file on another scale, such as that of 16-bit integers
        sides /= peak
    return np.clip(sides[:, _voice_side(sides) if channel is None else channel - 1], -1, 1)


def _with_open_length(data: bytes) -> bytes:
    """Some programs leave a piped WAV's length at 0, which libsndfile would take at its word."""
    at = data.find(b"data\0\0\0\0", 0, 128) if data.startswith(b"RIFF") else -1
    if at < 0 or int.from_bytes(data[4:8], "little") + 8 == len(data):
        return data
    return data[: at + 4] + b"\xff\xff\xff\xff" + data[at + 8 :]


def _headerless_layout(data: bytes, suffix: str) -> dict[str, Any]:
    kind = suffix.lower().lstrip(".")
    if kind not in HEADERLESS or (data.startswith(b"RIFF") and data[8:12] == b"WAVE"):
        return {}
    subtype, rate, unit = HEADERLESS[kind]
    if len(data) % unit:
        raise Refusal("bad_audio", f"The file is cut off, or is not .{kind} audio, which comes in {unit}-byte units.")
    return {"format": "RAW", "subtype": subtype, "samplerate": rate, "channels": 1, "endian": "LITTLE"}


def _open(source: io.BytesIO, layout: dict[str, Any]) -> _ForwardReader:
    try:
        return _ForwardReader(source, **layout)
    except soundfile.LibsndfileError as error:
        raise Refusal(
            "bad_audio",
            f"This is not audio that can be read ({error.error_string.rstrip('.')}). Use WAV, FLAC, SPHERE, AU, MP3 "
            f"or Ogg, or give a headerless file its ending: .{', .'.join(HEADERLESS)}.",
        ) from None


def _check_header(file: _ForwardReader, channel: int | None, max_seconds: float) -> None:
    if not RATE <= file.samplerate <= MAX_RATE:
        raise Refusal("bad_audio", f"The sample rate is {file.samplerate} Hz; it must be from {RATE} to {MAX_RATE} Hz.")
    if file.channels > MAX_CHANNELS:
        raise Refusal("bad_audio", f"The audio has {file.channels} channels; at most {MAX_CHANNELS} can be read.")
    if channel is not None and not 1 <= channel <= file.channels:
        raise Refusal("which_channel", f"There is no channel {channel}: the audio has {file.channels}, counted from 1.")
    if file.format != "MP3" and file.frames < _UNSET_SIZE:  # an MP3's length may be a guess
        _check_length(file.frames / file.samplerate, max_seconds)


def _check_length(seconds: float, max_seconds: float) -> None:
    if seconds > max_seconds:
        raise Refusal("too_long", f"The audio is longer than {max_seconds:g} s. Cut it to the part with the speech.")


def _read(file: _ForwardReader, max_seconds: float) -> tuple[Floats, int]:
    """(samples, channels) at RATE, and the count of frames decoded. Blocks bound the memory, whatever is claimed."""
    resampler = soxr.ResampleStream(file.samplerate, RATE, file.channels) if file.samplerate != RATE else None
    blocks, frames, last = [], 0, False
    while not last:
        try:
            block = file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError:
            raise Refusal("bad_audio", _CUT_OFF) from None
        frames += len(block)
        _check_length(frames / file.samplerate, max_seconds)
        last = len(block) < _BLOCK_FRAMES
        blocks.append(resampler.resample_chunk(block, last) if resampler else block)
    return np.concatenate(blocks), frames


def _is_cut_off(file: _ForwardReader, data: bytes, frames: int) -> bool:
    """libsndfile reads what there is of a short file and reports no error, so each container is asked its own way."""
    if file.format == "OGG":
        page = data[data.rfind(b"OggS\0") :]
        if len(page) < 27:
            return True
        ends_stream, segments = page[5] & 4, page[26]
        return not ends_stream or len(page) < 27 + segments + sum(page[27 : 27 + segments])
    if file.format == "NIST":
        count = _SPHERE_COUNT.search(data, 0, 1024)
        return count is not None and frames < int(count[1])
    if file.format == "MP3":
        return _mp3_states_length(data) and frames < file.frames
    if file.format == "FLAC":
        return bool(frames < file.frames < _UNSET_SIZE)
    sizes = _LOGGED_SIZE.findall(file.extra_info)
    return any(int(found) + 1 < int(claimed) < _UNSET_SIZE for claimed, found in sizes)  # 1: a missing pad byte


def _mp3_states_length(data: bytes) -> bool:
    """Whether the first frame, which follows any ID3 tag, is a Xing or Info header."""
    start = 0
    if data.startswith(b"ID3"):
        start = 10 + sum(byte << shift for byte, shift in zip(data[6:10], (21, 14, 7, 0), strict=False))
    return any(mark in data[start : start + 48] for mark in (b"Xing", b"Info"))


def _check_mp3_was_read(source: io.BytesIO, size: int) -> None:
    """libsndfile stops at the length that it guessed from the first frame's bit rate."""
    if size - source.tell() > max(2048, size // 20):
        raise Refusal("bad_audio", "This variable-bit-rate MP3 does not state its length. Save it as WAV or FLAC.")


def _voice_side(sides: Floats) -> int:
    """The loudest channel with a voice, provided that every other one is idle or a copy of it."""
    if sides.shape[1] == 1:
        return 0
    sides = sides - sides.mean(axis=0)
    power = np.square(sides).mean(axis=0)
    live = [int(side) for side in np.argsort(-power, kind="stable") if power[side] > power.max() / 1000]
    voiced = [side for side in live if not _is_steady(sides[:, side])] or live or [0]
    if not all(_is_copy(sides[:, voiced[0]], sides[:, side]) for side in voiced[1:]):
        raise Refusal(
            "which_channel",
            f"The {sides.shape[1]} channels hold different sounds. Say which is the caller's: "
            f"channel {' or '.join(str(side + 1) for side in sorted(voiced))}.",
        )
    return voiced[0]


def _is_steady(side: Floats) -> bool:
    """Hiss and hum hold their level within 6 dB; speech does not."""
    size = RATE // 20
    levels = np.square(side[: len(side) // size * size]).reshape(-1, size).mean(axis=1)
    return len(levels) > 0 and bool(levels.max() < 4 * np.median(levels))


def _is_copy(one: Floats, other: Floats) -> bool:
    """The same sound at any gain or polarity, up to 5 ms apart, as two microphones in one room give."""
    reach = RATE // 200
    products = np.correlate(np.pad(one, reach), other)
    return bool(np.abs(products).max() >= 0.8 * np.linalg.norm(one) * np.linalg.norm(other))
