"""What earlier releases stored must still be read, and score as it did. See fixtures/make_fixtures.py."""

import json
import lzma
from pathlib import Path

import pytest
from daemons import enrol, own_take, refusal

from sayso.client import to_plain
from sayso.daemon.admin import backups
from sayso.daemon.settings import load_settings

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("store-*"))


def test_there_is_a_release_to_check():
    assert RELEASES


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_an_earlier_store_works_under_todays_world(release, tmp_path, open_direct, start_daemon):
    expected = json.loads((release / "expected.json").read_text())
    (tmp_path / "saved.db").write_bytes(lzma.decompress((release / "store.db.xz").read_bytes()))
    (tmp_path / "saved.key").touch(0o600)
    (tmp_path / "saved.key").write_bytes((release / "store.key").read_bytes())
    settings = load_settings(environ={}, state=tmp_path / "state")
    backups.restore(settings, tmp_path / "saved.db", tmp_path / "saved.key")

    direct = open_direct("state", false_accept_rate=0.1)
    shown = to_plain(direct.show("alice"))
    for now, then in zip(shown["voiceprints"], expected["alice"]["voiceprints"], strict=True):
        assert now.pop("upgraded") == 0
        then.pop("upgraded", None)
    assert shown == expected["alice"]
    assert direct.status().world != direct.show("alice").voiceprints[0].world
    assert direct.verify("alice", own_take(40)).score == pytest.approx(expected["score"], abs=1e-2)
    if built_in := expected.get("built-in score"):
        assert direct.verify("carol", own_take(40)).score == pytest.approx(built_in, abs=1e-2)
    assert direct.verify("alice", own_take(expected["heard"])).reason == "replay"
    direct.revoke("alice", 1)
    direct.rollback("alice")
    assert direct.show("alice").voiceprints[0].digest == expected["enrolled"]
    assert refusal(enrol, direct, "bob") == refusal(enrol, direct, "Bob") == "opted_out"
    assert [voice.label for voice in direct.watchlist().voices] == ["fraudster"]

    daemon = start_daemon(state=settings.state, listen="tcp://127.0.0.1:*", false_accept_rate=0.1)
    with daemon.client(key=release / "client-key.json") as client:
        assert client.verify("alice", own_take(41)).decision == "accept"
