"""Encryption at rest: AES-256-GCM, and the file that holds the store key."""

import hmac
import os
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.daemon.private_files import new_file
from sayso.dsp.refusal import Refusal

_FORMAT = b"\x01"  # then the nonce, then the ciphertext with its tag
_NONCE_END = 13
_KEY_BYTES = 32
_KEY_FILE_PREFIX = b"sayso-key-1:"


class Key:
    """Seals data under a label that says what it is, so that one row cannot be passed off as another."""

    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._cipher = AESGCM(secret)

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(_KEY_BYTES))

    def seal(self, data: bytes, label: str) -> bytes:
        nonce = os.urandom(_NONCE_END - len(_FORMAT))
        return _FORMAT + nonce + self._cipher.encrypt(nonce, data, label.encode())

    def unseal(self, sealed: bytes, label: str) -> bytes:
        try:
            if sealed[:1] == _FORMAT:
                return self._cipher.decrypt(sealed[1:_NONCE_END], memoryview(sealed)[_NONCE_END:], label.encode())
        except InvalidTag, ValueError, TypeError:
            pass
        raise Refusal(
            "store_damaged",
            f"A stored {label.partition(':')[0]} is damaged. Restore a backup, or delete the entry and enrol it again.",
        )

    def derive(self, purpose: str) -> bytes:
        """32 bytes that every holder of this key agrees on, and that tell nothing of it."""
        return hmac.digest(self.secret, purpose.encode(), "sha256")


def read_key(path: Path) -> Key:
    try:
        text = path.read_bytes().strip()
    except FileNotFoundError:
        message = f"The key {path} is missing. Without the key that a store was made with, it cannot be read."
        raise Refusal("no_key", message) from None
    if path.stat().st_mode & 0o037:
        raise Refusal("not_private", f"Other users can read the key {path}. Run `chmod 600` on it.")
    try:
        secret = bytes.fromhex(text.removeprefix(_KEY_FILE_PREFIX).decode())
    except ValueError:
        secret = b""
    if not text.startswith(_KEY_FILE_PREFIX) or len(secret) != _KEY_BYTES:
        raise Refusal("wrong_key", f"{path} is not a store key that this release can read.")
    return Key(secret)


def write_key(path: Path, key: Key) -> None:
    with new_file(path) as draft:
        draft.write_bytes(_KEY_FILE_PREFIX + key.secret.hex().encode() + b"\n")
