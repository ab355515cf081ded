"""Checking and masking a private copy of a workflow's SQLite database. Nothing here opens the live file."""

import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from turnout.engine.data.contents import LeftOut
from turnout.engine.data.database_copy import any_cell_has_secret, mask_cells, open_copy
from turnout.store.masking import Mask

SEARCH_BYTES = 4 * 2**20
FRAGMENT_BYTES = 16


def check_integrity(path: Path) -> None:
    """Raise LeftOut if the database is damaged. Copying its pages does not notice that."""
    try:
        with _connect(path) as db:
            [verdict] = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError:
        return  # The check needs something that only the step has, such as an extension. That is not damage.
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise LeftOut(f"it is damaged: {verdict.splitlines()[-1]}")


def contains_secret(path: Path, mask: Mask) -> bool:
    """Whether the file has a secret, in a row or left over from a deleted one. True if that cannot be ruled out."""
    if not (forms := mask.forms()):
        return False
    if _file_contains(path, _fragments(forms)):
        return True
    try:
        with _connect(path) as db:
            return any_cell_has_secret(db, mask)
    except sqlite3.Error:
        return True


def write_masked(source: Path, target: Path, mask: Mask) -> bool:
    """Write a copy with [secret:NAME] in its cells. Returns False if a secret cannot be removed, as from the schema."""
    shutil.copyfile(source, target)
    try:
        with _connect(target) as db:
            mask_cells(db, mask)
        # VACUUM clears what deleted rows left behind. It also moves most pages, so the next backup would share few.
        if _file_contains(target, _fragments(mask.forms())):
            with _connect(target) as db:
                db.execute("VACUUM")
    except sqlite3.Error:
        return False
    return not _file_contains(target, mask.forms())


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    """A mask's mark may break a CHECK constraint, which must not keep the database out of a backup."""
    with open_copy(path) as db:
        db.execute("PRAGMA ignore_check_constraints = ON")
        yield db


def _fragments(forms: Sequence[bytes]) -> list[bytes]:
    """Both ends of each secret, since a deleted row may have been overwritten in part."""
    return sorted({part for form in forms for part in (form[:FRAGMENT_BYTES], form[-FRAGMENT_BYTES:])})


def _file_contains(path: Path, needles: Sequence[bytes]) -> bool:
    overlap, tail = max(map(len, needles)), b""
    with path.open("rb") as file:
        for block in iter(partial(file.read, SEARCH_BYTES), b""):
            window = tail + block
            if any(needle in window for needle in needles):
                return True
            tail = window[-overlap:]
    return False
