"""Backup and restore, export and import, and the move to PostgreSQL.

A backup and an export are both SQLite stores, so they carry the store's version and are upgraded like any other. Each
function returns a sentence for the operator.
"""

import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sayso.client.requests import MAX_PAGE
from sayso.daemon.names import checked_name
from sayso.daemon.private_files import new_file
from sayso.daemon.settings import Settings, load_settings
from sayso.daemon.store import audit, copying, speakers
from sayso.daemon.store.database import Session, Store
from sayso.daemon.store.engines import describe, make_engine
from sayso.daemon.store.opening import create_store, exists, open_existing, open_store, sole_use
from sayso.daemon.store.sealing import Key, read_key, write_key
from sayso.dsp.refusal import Refusal

_SPEAKERS_AT_ONCE = 16  # few, because a running daemon's verdicts wait for each transaction of an import
_CLONES_AT_ONCE = 1000


def backup(settings: Settings, out: Path) -> str:
    with open_store(settings) as store:
        copying.copy_store(store, out)
        _record(store, "backup", str(out))
    return (
        f"Wrote {out}. It cannot be read without the key {settings.key_path}, which it does not contain: "
        "keep a copy of the key in another place."
    )


def restore(settings: Settings, source: Path, key: Path | None = None) -> str:
    """Fill a store that does not exist yet. `key` is the backup's key, if that is not already in place."""
    with sole_use(settings):
        if exists(settings.database):
            where = describe(make_engine(settings.database))
            raise Refusal("exists", f"{where} holds a store. Move it aside, or restore to a new folder or database.")
        with _open_copy_of(source, key or settings.key_path, settings.state) as saved:
            if not settings.key_path.exists():
                write_key(settings.key_path, saved.key)
            elif read_key(settings.key_path).secret != saved.key.secret:
                raise Refusal("wrong_key", f"{settings.key_path} is another store's key. Move it aside first.")
            _record(saved, "restore", str(source))
            copying.copy_store(saved, settings.database)
    return (
        f"Restored {source}, with its key at {settings.key_path}. "
        "Speakers deleted and keys revoked since the backup are back: remove them again."
    )


def move_store(settings: Settings, url: str) -> str:
    destination = load_settings(environ={}, store=url).database
    if not isinstance(destination, str):
        raise Refusal("bad_settings", "Give the postgresql:// URL of an empty database.")
    with sole_use(settings), open_store(settings) as store:
        copying.copy_store(store, destination)
    with open_existing(destination, settings.key_path) as moved:
        _record(moved, "move", f"from {describe(store.engine)}")
    return (
        f"Copied the store to {describe(moved.engine)}. Set `store` to that URL, give every daemon the key "
        f"{settings.key_path}, and then delete {describe(store.engine)}."
    )


def export_speakers(settings: Settings, out: Path, names: Sequence[str] = ()) -> str:
    """Write the speakers named, or all, under a new key: the store's own key never has to leave."""
    key_path = _key_beside(out)
    with open_store(settings) as store, new_file(out) as draft, new_file(key_path) as draft_key:
        key = Key.generate()
        draft.unlink()
        create_store(draft, key)
        with Store(make_engine(draft, draft=True), key) as exported:
            wanted = list(dict.fromkeys(map(checked_name, names)))
            count = _copy_speakers(store, exported, wanted or _every_name(store), "export", all_required=bool(wanted))
        draft_key.unlink()
        write_key(draft_key, key)
        _record(store, "export", f"{count} to {out}: {', '.join(wanted) or 'all'}")
    return f"Exported {count} speaker(s) to {out}. Importing needs the new key {key_path}: send it by another route."


def import_speakers(settings: Settings, source: Path, key: Path | None = None, replace: bool = False) -> str:
    """Add the speakers of an export or a backup. Those who have opted out here are passed over."""
    with (
        open_store(settings, create=True) as store,
        _open_copy_of(source, key or _key_beside(source), settings.state) as saved,
    ):
        count = _copy_speakers(saved, store, _every_name(saved), "import", replace=replace)
        if replace:
            store.scrub()
        with saved.reading() as session:
            passed_over = speakers.count(session) - count
    why = "have opted out" if replace else "have opted out or are enrolled already (replace overwrites those)"
    return f"Imported {count} speaker(s), who are now under this store's key." + (
        f" Passed over {passed_over}, who {why}." if passed_over else ""
    )


def clone_speaker(settings: Settings, source: str, names: Iterable[str]) -> None:
    """Fill a store for a benchmark with copies of one speaker."""
    with open_store(settings) as store:
        with store.reading() as session:
            copy = copying.read_speaker(session, source)
        for batch in _batches(names, _CLONES_AT_ONCE):
            with store.writing() as session:
                for name in batch:
                    copying.write_speaker(session, name, copy)


def _copy_speakers(
    source: Store,
    destination: Store,
    names: Iterable[str],
    action: str,
    *,
    replace: bool = False,
    all_required: bool = False,
) -> int:
    count = 0
    for batch in _batches(names, _SPEAKERS_AT_ONCE):
        with source.reading() as session:
            present = [name for name in sorted(batch) if all_required or speakers.find(session, name)]
            copies = {name: copying.read_speaker(session, name) for name in present}
        with destination.writing() as session:
            for name, copy in copies.items():
                if _make_room(session, name, replace):
                    copying.copy_worlds(source, session, copy.world_ids)
                    copying.write_speaker(session, name, copy)
                    audit.record(session, audit.LOCAL, action, name)
                    count += 1
    return count


def _make_room(session: Session, name: str, replace: bool) -> bool:
    session.lock(name)
    existing = speakers.find(session, name)
    if speakers.has_opted_out(session, name) or (existing and not replace):
        return False
    if existing:
        speakers.erase(session, existing)
    return True


def _every_name(store: Store) -> Iterator[str]:
    after = ""
    while True:
        with store.reading() as session:
            page = speakers.page(session, after, MAX_PAGE, now=0.0)
        if not page:
            return
        yield from (summary.speaker for summary in page)
        after = page[-1].speaker


def _batches(names: Iterable[str], size: int) -> Iterator[list[str]]:
    remaining = iter(names)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


@contextmanager
def _open_copy_of(source: Path, key: Path, scratch: Path) -> Iterator[Store]:
    """Opening a store may upgrade it, and a backup must stay as it is."""
    if not source.is_file():
        raise Refusal("no_store", f"There is no file {source}.")
    with tempfile.TemporaryDirectory(prefix="sayso.draft-", dir=scratch if scratch.is_dir() else None) as folder:
        copy = Path(folder) / source.name
        for part in (source, source.with_name(f"{source.name}-wal")):
            if part.exists():
                shutil.copyfile(part, copy.with_name(part.name))
        try:
            with open_existing(copy, key) as store:
                yield store
        except Refusal as refusal:
            raise Refusal(refusal.reason, refusal.message.replace(str(copy), str(source))) from None


def _key_beside(export: Path) -> Path:
    return export.with_name(f"{export.name}.key")


def _record(store: Store, action: str, detail: str) -> None:
    with store.writing() as session:
        audit.record(session, audit.LOCAL, action, detail=detail)
