"""Files and folders that only their owner may read, and that appear whole or not at all."""

import fcntl
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sayso.dsp.refusal import Refusal


def make_private_folder(folder: Path) -> None:
    """Create the state folder, or close an existing one to others.

    A folder that also holds unrelated files is not ours to close. That is safe, since each file of ours is private,
    unless others could swap those files.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if not status.st_mode & 0o077:
        return
    is_only_ours = all(entry.name.startswith(("sayso.", "store.key")) for entry in folder.iterdir())
    if status.st_uid == os.geteuid() and is_only_ours and not status.st_mode & stat.S_ISVTX:
        folder.chmod(0o700)
    elif status.st_mode & 0o022:
        raise Refusal("not_private", f"Other users can write to {folder}. Run `chmod 700` on it, or name a new folder.")


@contextmanager
def exclusively(path: Path, refusal: Refusal) -> Iterator[None]:
    """Hold a lock that ends with the process, however it ends. Raises `refusal` if another process has it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise refusal from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a private draft, then flush it and give it the name `path`. Nothing is ever overwritten."""
    _refuse_existing(path)
    if not path.parent.is_dir():
        raise Refusal("no_folder", f"Cannot write {path}: the folder {path.parent} does not exist.")
    with tempfile.TemporaryDirectory(prefix="sayso.draft-", dir=path.parent) as drafts:
        draft = Path(drafts) / path.name
        draft.touch(0o600)
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            _refuse_existing(path)
            draft.rename(path)
            os.fsync(folder)
        finally:
            os.close(folder)


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise Refusal("exists", f"{path} already exists, and will not be overwritten. Move it, or choose another name.")
