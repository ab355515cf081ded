"""The workflow's own data in a case: how the run found it, and what the run changed."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from turnout.engine.data.contents import LeftOut
from turnout.engine.data.database_copy import copy_database, identifier
from turnout.replay.case import Changes, Row, TableChanges, read_tree, write_tree
from turnout.replay.normalize import Normalizer
from turnout.store.masking import Mask
from turnout.store.snapshots import AFTER, BEFORE
from turnout.workflow.snapshot import DATABASE

DUMP = f"{DATABASE}.sql"
SCHEMA = "(schema)"

# pragma_table_list would leave out the shadow tables of FTS and R*Tree too, but needs SQLite 3.37.
_USER_TABLES = """
    SELECT name FROM sqlite_master AS t WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND NOT EXISTS (
        SELECT 1 FROM sqlite_master AS v WHERE v.type = 'table' AND v.rootpage = 0
        AND substr(t.name, 1, length(v.name)) = v.name AND substr(t.name, length(v.name) + 1) IN (
            '_config', '_content', '_data', '_docsize', '_idx', '_node', '_parent', '_rowid', '_segdir', '_segments',
            '_stat'
        )
    )
"""


def read_snapshots(snapshots: Path, normalizer: Normalizer, mask: Mask) -> tuple[dict[str, bytes], Changes]:
    """A case's before/ and after/ files, and its other changes, from a folder of extracted snapshots."""
    before, after = read_tree(snapshots / BEFORE), read_tree(snapshots / AFTER)
    before.pop(DATABASE, None)
    after.pop(DATABASE, None)
    files = {f"{AFTER}/{name}": data for name, data in after.items() if data != before.get(name)}
    removed = sorted(name for name in before.keys() - after.keys() if name.startswith("db/"))
    with _opened(snapshots / BEFORE / DATABASE, mask) as first, _opened(snapshots / AFTER / DATABASE, mask) as last:
        if old := _tables(first, normalizer):
            version = first.execute("PRAGMA user_version").fetchone()[0]
            before[DUMP] = "\n".join([*first.iterdump(), f"PRAGMA user_version = {version};\n"]).encode()
        tables = _changes(old, _tables(last, normalizer))
    files |= {f"{BEFORE}/{name}": data for name, data in before.items()}
    return {name: normalizer.normalize(data) for name, data in files.items()}, Changes(
        tables=tables, removed_files=removed
    )


def lay_out(folder: Path, files: dict[str, bytes]) -> None:
    """Write a case's before/ files into a folder, and load its database from the SQL text."""
    write_tree(folder, {name: data for name, data in files.items() if name != DUMP})
    if DUMP not in files:
        return
    (folder / DATABASE).parent.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / DATABASE)) as db:
            db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # a case may come from anyone, and must reach no other file
            db.executescript(files[DUMP].decode(errors="replace"))
    except (sqlite3.Error, ValueError) as error:
        raise LeftOut(f"{BEFORE}/{DUMP} cannot be loaded: {error}") from None


def difference(rows: list[Row], others: list[Row]) -> list[Row]:
    """The rows that `others` lacks. Duplicates count."""
    left = Counter(map(json.dumps, rows)) - Counter(map(json.dumps, others))
    return [json.loads(row) for row in sorted(left.elements())]


@contextmanager
def _opened(path: Path, mask: Mask) -> Iterator[sqlite3.Connection]:
    """A redacted copy of a database, which is empty if there is none."""
    with TemporaryDirectory() as scratch:
        copy = Path(scratch).resolve() / path.name
        if path.exists():
            copy_database(path, copy, mask)
        try:
            with closing(sqlite3.connect(copy)) as db:
                db.text_factory = lambda data: data.decode(errors="replace")
                yield db
        except sqlite3.Error as error:
            raise LeftOut(f"SQLite says: {error}") from None


def _tables(db: sqlite3.Connection, normalizer: Normalizer) -> dict[str, list[Row]]:
    def rows(sql: str) -> list[Row]:
        cursor = db.execute(sql)
        return [
            {column[0]: _cell(value) for column, value in zip(cursor.description, row, strict=True)} for row in cursor
        ]

    names = db.execute(_USER_TABLES)
    tables = {name: rows(f"SELECT * FROM {identifier(name)}") for (name,) in names.fetchall()}
    schema = rows("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
    return normalizer.normalize(tables | {SCHEMA: schema}) if schema else {}


def _cell(value: str | float | bytes | None) -> str | float | None:
    return f"[{len(value)} bytes, {sha256(value).hexdigest()[:16]}]" if isinstance(value, bytes) else value


def _changes(before: dict[str, list[Row]], after: dict[str, list[Row]]) -> dict[str, TableChanges]:
    pairs = {name: (before.get(name, []), after.get(name, [])) for name in sorted({*before, *after})}
    found = {
        name: TableChanges(added=difference(new, old), removed=difference(old, new))
        for name, (old, new) in pairs.items()
    }
    return {name: changes for name, changes in found.items() if changes.added or changes.removed}
