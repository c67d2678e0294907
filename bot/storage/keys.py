"""Database keys: generating one, passing one to SQLite, and explaining why one is rejected."""

import os
import re
import secrets
from pathlib import Path
from urllib.parse import quote

from bot.storage import files

_KEY_BYTES = 32
_RAW_KEY_PATTERN = re.compile(f"[0-9a-fA-F]{{{2 * _KEY_BYTES}}}")


def generate_key() -> str:
    return secrets.token_hex(_KEY_BYTES)


def build_uri(path: Path, key: str | None, mode: str = "rwc") -> str:
    """Return the URI that opens `path` with `key`. It contains `key`, so never log it."""
    # Path.as_uri would import urllib.request, which adds 10 ms to every terminal command.
    uri_path = quote(os.fsencode(path.absolute().as_posix()), safe="/:")
    uri = f"file:///{uri_path.removeprefix('/')}?mode={mode}"
    if key is None:
        return f"{uri}&key="  # Otherwise VACUUM INTO and ATTACH inherit the connection's key.
    # A passphrase goes through PBKDF2, which a random 256-bit key does not need.
    prefix = "raw:" if _RAW_KEY_PATTERN.fullmatch(key) else ""
    return f"{uri}&cipher=chacha20&key={prefix}{quote(key, safe='', errors='surrogateescape')}"


def describe_key_error(path: Path, key: str | None) -> str | None:
    """Explain why `key` did not open `path`. Return None if the key is not the cause."""
    if files.is_encrypted(path):
        if key is None:
            return (
                "The database is encrypted, and DATABASE_KEY is not set."
                " Put its key in .env or the environment."
            )
        return (
            "DATABASE_KEY is not the key of this database, or the file's first page is corrupt."
            " Set the key that it was encrypted with."
        )
    if key is not None and files.is_plaintext(path):
        return (
            "DATABASE_KEY is set, but the database is not encrypted."
            " Run `mynah encrypt`, or unset DATABASE_KEY."
        )
    return None
