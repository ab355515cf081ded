"""Which folders have a live server. Each server holds a lock on a file that names its folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from turnout.store.home import Home
from turnout.store.locks import Lock, is_held


@contextmanager
def announced(home: Home, root: Path) -> Iterator[None]:
    """Mark `root` as served for the length of the block, and remove the lock files of dead servers."""
    for old in _server_locks(home):
        if not is_held(str(old)) and (stale := Lock.take(str(old))):
            stale.release()
    while not (lock := Lock.take(path := home.lock_path(f"server-{os.urandom(8).hex()}"))):
        pass  # another process was looking at the new file just then
    try:
        Path(path).write_bytes(bytes(root))
        yield
    finally:
        lock.release()


def is_served(home: Home, folder: Path) -> bool:
    """Whether a live server serves this folder or one above it."""
    for path in _server_locks(home):
        with suppress(FileNotFoundError):
            if is_held(str(path)) and folder.is_relative_to(os.fsdecode(path.read_bytes())):
                return True
    return False


def _server_locks(home: Home) -> Iterator[Path]:
    return Path(home.lock_path("")).glob("server-*")
