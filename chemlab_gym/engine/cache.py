"""What is slow to make and safe to lose, on disk: compiled kernels and searched schedules."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("CHEMLAB_CACHE_DIR") or Path(home, "chemlab_gym"))


def read_entry(name: str, key: object) -> bytes | None:
    """What was stored under a key, unless it is missing or damaged."""
    try:
        content = _path(name, key).read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return payload if checksum == hashlib.sha256(payload).digest() else None


def write_entry(name: str, key: object, payload: bytes) -> None:
    path = _path(name, key)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):  # without a cache we only start more slowly
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(hashlib.sha256(payload).digest() + payload)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _path(name: str, key: object) -> Path:
    return cache_folder() / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}"
