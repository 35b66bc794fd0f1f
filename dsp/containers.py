"""Audio files with a header, read by FFmpeg, which is held to a list of formats and can open nothing else."""

import ctypes
import io
from collections.abc import Iterator

import av
import av._core
from av.container import InputContainer

from sayso.dsp.refusal import Refusal

FORMATS = "wav,w64,flac,au,aiff,caf,nistsphere,mp3,aac,ogg,matroska,amr"  # and MP4, known by its first box
CODECS = (
    "pcm_u8,pcm_s8,pcm_s16le,pcm_s16be,pcm_s24le,pcm_s24be,pcm_s32le,pcm_s32be,pcm_f32le,pcm_f32be,pcm_f64le,pcm_f64be,"
    "pcm_mulaw,pcm_alaw,adpcm_ima_wav,adpcm_ima_qt,adpcm_ima_oki,adpcm_ms,g722,g726,g726le,gsm,gsm_ms,amrnb,amrwb,"
    "flac,alac,mp2,mp3float,aac,vorbis,opus,speex"
)
CUT_OFF = "The audio file is cut off or damaged. Copy or record it again."

_OPTIONS = {
    "format_whitelist": FORMATS,
    "codec_whitelist": CODECS,
    "protocol_whitelist": "none",
    "max_streams": "8",
    "max_probe_packets": "1",  # or every 16-bit WAV is searched for a compressed stream in disguise
    "analyzeduration": "1",
}
# These state a length only once it is known. A recorder may write any length into the header of the others.
_EXACT_LENGTH = {"flac", "mov", "matroska", "mp3", "nistsphere"}
_CODEC_DELAY_S = 0.2
_TAG_BYTES = 4096

# FFmpeg builds any index that a header describes: a 9 kB M4A can ask for gigabytes. PyAV does not wrap this limit.
ctypes.CDLL(av._core.__file__).av_max_alloc(ctypes.c_size_t(16 << 20))


class _Source(io.BytesIO):
    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """A damaged header can ask for a place before the start."""
        try:
            return super().seek(offset, whence)
        except ValueError, OverflowError:
            return -1


def open_container(data: bytes) -> InputContainer:
    """Raises av.FFmpegError if `data` is in none of the formats."""
    if data.startswith(b"OggS") and _ends_within_ogg_page(data):
        raise Refusal("bad_audio", CUT_OFF)
    name, options = None, {}
    if data.startswith(b"RIFF") and data[8:12] == b"WAVE":
        outgrew_header = int.from_bytes(data[4:8], "little") + _TAG_BYTES < len(data)
        name, options = "wav", {"ignore_length": str(int(outgrew_header)), "max_size": "8192"}
    elif data[4:8] == b"ftyp":  # each entry of an edit list would cost a pass over the index
        name, options = "mov", {"format_whitelist": "mov", "advanced_editlist": "0"}
    return av.open(_Source(data), "r", name, container_options=_OPTIONS | options)


def sound_track(container: InputContainer) -> av.AudioStream:
    tracks = container.streams.audio
    if not tracks:
        raise Refusal("bad_audio", "The file has no sound track.")
    if len(tracks) > 1:
        raise Refusal("bad_audio", f"The file has {len(tracks)} sound tracks. Save the caller's on its own.")
    codec = tracks[0].codec_context
    if codec is None or codec.name not in CODECS.split(","):
        name = "an unknown codec" if codec is None else f"the codec {codec.name}"
        raise Refusal("bad_audio", f"The audio is in {name}, which cannot be read. Save it as WAV or FLAC.")
    codec.thread_count = 1
    return tracks[0]


def stated_seconds(container: InputContainer, track: av.AudioStream) -> float:
    """The least that the file claims to hold, or 0 if it makes no claim that can be trusted."""
    if container.duration_estimation_method == "bitrate" or container.format.name.split(",")[0] not in _EXACT_LENGTH:
        return 0.0
    if track.duration and track.time_base:
        return float(track.duration * track.time_base) - _CODEC_DELAY_S
    return (container.duration or 0) / av.time_base - _CODEC_DELAY_S if len(container.streams) == 1 else 0.0


def decoded_packets(container: InputContainer, track: av.AudioStream) -> Iterator[list[av.AudioFrame]]:
    """The frames of each packet. The last one alone may be unreadable: it is often a tag, or half a frame."""
    decoder, end, failed = track.codec_context, 0, False
    block_bytes = decoder.block_align if decoder.name.startswith(("pcm", "adpcm", "gsm")) else 0
    for packet in container.demux(track):
        if failed and packet.size:
            raise Refusal("bad_audio", CUT_OFF)
        end = max(end, (packet.pts or 0) + (packet.duration or 0))
        spare = packet.size % block_bytes if 0 < block_bytes < packet.size else 0
        try:
            yield decoder.decode(av.Packet(bytes(packet)[:-spare]) if spare else packet)
        except av.FFmpegError:
            failed = True
    if end * (track.time_base or 0) < stated_seconds(container, track):
        raise Refusal("bad_audio", CUT_OFF)


def _ends_within_ogg_page(data: bytes) -> bool:
    page = data[data.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
