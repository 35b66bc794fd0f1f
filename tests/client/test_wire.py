import asyncio
import contextlib
import random
import subprocess
import sys
import tracemalloc
from pathlib import Path

import msgpack
import msgspec
import pytest

from sayso.client import AsyncClient, Client, SaysoError, reasons, replies, requests, wire
from sayso.client.encodings import ENCODINGS
from sayso.client.plain import from_plain, struct_type

ID = bytes(range(16))
AUDIO = requests.Audio(b"RIFF....", ".wav", 2)
EXAMPLES = [
    requests.Enroll("alice", [AUDIO, AUDIO], "öffne dich", True, "form 7"),
    requests.Verify("alice", AUDIO, None, "abc", False),
    requests.Open("bob", "one two", "ulaw"),
    requests.Open("bob", rate=16_000),
    requests.OptIn("李", "同意" * 200 + "𠀀" * 100),
    requests.Finish(),
    requests.IssuePrompt("bob", 4, ["one", "two", "three"]),
    requests.Rollback("bob", 3),
    requests.Audit(actor="local", since=1.5, limit=7),
]


def refused(frame):
    with pytest.raises(wire.BadFrame) as raised:
        wire.decode_request(frame)
    return raised.value


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: type(example).__name__)
def test_a_request_survives_the_wire(example):
    request_id, decoded, token = wire.decode_request(wire.encode_request(ID, example, "token"))
    assert (request_id, decoded, type(decoded), token) == (ID, example, type(example), "token")


def test_a_reply_from_a_later_release_is_understood():
    result = replies.Result("accept", "match", "Fine.", 3.5, 1.0, True, 4, replies.Quality(1.5, 30.0, 0.0))
    _, kind, fields = wire.decode_reply(wire.encode_reply(ID, result))
    assert (kind, from_plain(replies.Result, fields | {"new": 1}, "", strict=False)) == ("ok", result)


def test_a_reply_from_the_first_release_is_understood():
    status = {"version": "0.1.0", "uptime_s": 1.0, "store": "sqlite", "world": "w", "preset": "default"}
    status |= {"false_accept_rate": 0.01, "speakers": 1, "live_calls": 0, "role": "admin"}
    voiceprint = {"phrase": "", "world": "w", "takes": 2, "updates": 0, "enrolled_at": 1.0, "digest": "d"}
    for kind, fields in [
        (replies.Status, status),
        (replies.VoiceprintSummary, voiceprint),
        (replies.SpeakerSummary, {"speaker": "alice", "phrases": [""], "locked_until": None}),
    ]:
        assert from_plain(kind, fields, "", strict=False)[: len(fields)] == tuple(fields.values())


@pytest.mark.parametrize(
    ("version", "operation", "fields", "reason", "named"),
    [
        (2, "status", {}, "bad_version", "version 1"),
        (True, "status", {}, "bad_version", "version 1"),
        (1, "dance", {}, "bad_request", "enroll"),
        (1, "show", {}, "bad_request", "missing required field `speaker`"),
        (1, "show", {"speaker": 7}, "bad_request", "show.speaker: Expected `str`"),
        (1, "show", {"speaker": "a", "speker": "b"}, "bad_request", "speker"),
        (1, "show", {"speaker": "a" * 129}, "bad_name", "at most 128 characters (show.speaker)."),
        (1, "show", {"speaker": "a" * 9000}, "bad_request", "8192 bytes"),
        (1, "show", {"speaker": ["a"] * 65}, "bad_request", "64 items"),
        (1, "opt_in", {"speaker": "a", "consent": "同" * 501}, "bad_name", "at most 500 characters"),
        (1, "open", {"speaker": "a", "encoding": "opus"}, "bad_encoding", "s16le, ulaw, alaw"),
        (1, "open", {"speaker": "a", "rate": 16}, "bad_request", "from 8000 to 48000"),
        (1, "prompt", {"speaker": "a", "vocabulary": ["a" * 201]}, "bad_name", "200 characters (prompt.vocabulary[0])"),
        (1, "enroll", {"speaker": "a", "takes": []}, "bad_request", "number of takes"),
        (1, "enroll", {"speaker": "a", "takes": [{"data": "text"}]}, "bad_request", "takes[0].data"),
        (1, "rollback", {"speaker": "a", "to": 2**63}, "bad_request", "rollback.to: Expected `int` <="),
        (1, "audit", {"since": float("nan")}, "bad_request", "audit.since: Expected `float` >="),
    ],
)
def test_a_bad_request_is_named_to_its_sender(version, operation, fields, reason, named):
    bad = refused(msgpack.packb([version, ID, operation, fields]))
    assert (bad.request_id, bad.failure.reason) == (ID, reason)
    assert named in bad.failure.message


@pytest.mark.parametrize(
    "bomb",
    [b"\x91" * 10**6, b"\xdd\xff\xff\xff\xff", b"\xdc\x00\x40" * 4 + (b"\xdc\x00\x40" + b"\x90" * 64) * 10**5],
    ids=["deep", "long", "bushy"],
)
def test_a_bomb_is_refused_in_little_memory(bomb):
    tracemalloc.start()
    refused(bomb)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20


def test_no_damage_to_a_frame_gets_past_the_decoder():
    rng = random.Random(1)
    seeds = [wire.encode_request(ID, example) for example in EXAMPLES]
    survivors = 0
    for _ in range(30_000):
        frame = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(frame) + 1)
            frame[at : at + rng.choice([0, 1, 1, 1, 4])] = rng.randbytes(rng.choice([0, 1, 1, 1, 3]))
        try:
            request_id, request, _ = wire.decode_request(bytes(frame))
        except wire.BadFrame as bad:
            assert wire.encode_reply(bad.request_id, bad.failure)
        else:
            survivors += 1
            assert wire.decode_request(wire.encode_request(request_id, request)) == (request_id, request, None)
    assert 1000 < survivors < 29_000


def test_the_protocol_page_names_every_operation_and_field():
    page = (Path(__file__).parents[2] / "docs/protocol.md").read_text()
    messages = [kind for module in (requests, replies) for kind in vars(module).values() if hasattr(kind, "_fields")]
    names = {*requests.REQUESTS, *(field for kind in messages for field in kind._fields)}
    assert not {name for name in names if name not in page}


def test_the_protocol_page_lists_the_reasons():
    page = (Path(__file__).parents[2] / "docs/protocol.md").read_text()
    for names in (*reasons.DECISIONS.values(), *reasons.ERRORS.values()):
        assert f"| {', '.join(f'`{name}`' for name in names)} |" in page


def test_a_missing_token_never_falls_back_on_the_connection():
    assert refused(msgpack.packb([1, ID, "status", {}, None])).failure.reason == "bad_token"
    with Client("ipc:///nonexistent/sayso.sock") as client:
        for token in (None, "", "\udc80", "a" * 10_000):
            with pytest.raises(SaysoError) as raised:
                client.on_behalf_of(token)
            assert raised.value.reason == "bad_token"


def test_the_limits_reach_a_json_schema():
    kinds = [struct_type(kind, strict=True) for kind in requests.REQUESTS.values()]
    fields = msgspec.json.schema_components(kinds)[1]["Open"]["properties"]
    assert (fields["speaker"]["maxLength"], fields["rate"]["maximum"]) == (128, 48_000)
    assert set(fields["encoding"]["enum"]) == set(ENCODINGS)
    check = from_plain(requests.Check, {"audio": {"data": "AAE="}}, "check", strict=True, base64=True)
    assert check.audio.data == b"\0\1"


@pytest.mark.parametrize("name", ENCODINGS)
def test_the_daemon_reads_every_encoding_in_the_table(name):
    from sayso.dsp.files import decode_file
    from sayso.dsp.samples import to_linear

    silence = ENCODINGS[name].silence * 8000
    for samples in (to_linear(silence, name) / 32768, decode_file(silence, ENCODINGS[name].suffix, None, 60)):
        assert len(samples) == 8000
        assert abs(samples).max() < 0.001


def test_the_client_loads_nothing_heavy():
    code = "import sys, sayso.client.blocking; print(*{'numpy', 'numba', 'asyncio', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_client_finds_the_daemon_by_its_settings(tmp_path, monkeypatch):
    for name in ("SAYSO_ENDPOINT", "SAYSO_STATE", "SAYSO_LISTEN"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "sayso.toml").write_text('state = "/nonexistent/state"')
    monkeypatch.setenv("SAYSO_CONFIG", str(tmp_path / "sayso.toml"))
    with Client() as client, contextlib.closing(AsyncClient()) as awaited:
        assert client.endpoint == awaited.endpoint == "ipc:///nonexistent/state/sayso.sock"


@pytest.mark.parametrize(("encoding", "rate", "size"), [("ulaw", 8000, 160), ("s16le", 16_000, 777)])
def test_the_asyncio_client_sends_audio_just_when_the_daemon_would_look_at_it(encoding, rate, size, monkeypatch):
    from sayso.daemon.engine.decoding import StreamDecoder

    sent, decoder, audio = [], StreamDecoder(encoding, rate), random.Random(4).randbytes(23 * size)

    async def main():
        async with AsyncClient("ipc:///nonexistent/sayso.sock") as client:
            call = await client.stream("alice", encoding=encoding, rate=rate)
            monkeypatch.setattr(client._connection, "try_to_send", lambda frame: sent.append(frame) or True)
            for start in range(0, len(audio), size):
                before = len(sent)
                await call.send(audio[start : start + size])
                assert len(sent) - before == (decoder.feed(audio[start : start + size]) is not None)
            await call.cancel()

    monkeypatch.setattr("sayso.client.gathering._LONGEST_SECONDS", 3600)
    asyncio.run(main())
    assert b"".join(frame[wire.AUDIO_HEADER_BYTES :] for frame in sent[:-1]) == audio


def test_a_time_out_names_the_endpoint():
    endpoint = "ipc:///nonexistent/sayso.sock"
    with Client(endpoint, timeout=0.05) as client, pytest.raises(SaysoError, match=endpoint) as raised:
        client.status()
    assert raised.value.reason == "timeout"


def test_what_cannot_be_sent_is_refused_before_it_is(tmp_path, monkeypatch):
    monkeypatch.delenv("SAYSO_KEY", raising=False)
    with Client(f"ipc://{tmp_path.anchor}nonexistent/sayso.sock") as client:
        for audio, reason in [(bytes(33 << 20), "too_large"), (tmp_path / "absent.wav", "bad_audio")]:
            with pytest.raises(SaysoError) as raised:
                client.verify("alice", audio)
            assert raised.value.reason == reason
    for endpoint, named in [("tcp://127.0.0.1:9", "sayso keys add"), ("localhost", "ipc://PATH")]:
        with pytest.raises(SaysoError, match=named):
            Client(endpoint)
