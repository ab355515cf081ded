"""The `workflows` table: the key, id and folder of each workflow that Turnout has seen."""

from pathlib import Path

from turnout.store.database import Database, Row


def save(db: Database, key: str, workflow_id: str, folder: Path) -> None:
    """Add a workflow, or change the id and folder of the one with this key."""
    sql = """
        INSERT INTO workflows (key, id, folder) VALUES (?, ?, ?)
        ON CONFLICT (key) DO UPDATE SET id = excluded.id, folder = excluded.folder"""
    db.execute(sql, [key, workflow_id, str(folder)])


def set_folder(db: Database, key: str, folder: Path) -> None:
    db.execute("UPDATE workflows SET folder = ? WHERE key = ?", [str(folder), key])


def set_marker(db: Database, key: str, marker: str | None) -> None:
    db.execute("UPDATE workflows SET marker = ? WHERE key = ?", [marker, key])


def swap_markers(db: Database, first: Row, second: Row) -> None:
    set_marker(db, first["key"], None)  # markers are unique
    set_marker(db, second["key"], first["marker"])
    set_marker(db, first["key"], second["marker"])


def set_copy_of(db: Database, key: str, original_key: str | None) -> None:
    """Mark a workflow as a paused copy of another, or with None as no longer one."""
    db.execute("UPDATE workflows SET copy_of = ? WHERE key = ?", [original_key, key])


def by_marker(db: Database, marker: str) -> Row | None:
    return db.row("SELECT * FROM workflows WHERE marker = ?", [marker])


def by_key(db: Database, key: str) -> Row | None:
    return db.row("SELECT * FROM workflows WHERE key = ?", [key])


def by_folder(db: Database, folder: Path) -> Row | None:
    return db.row("SELECT * FROM workflows WHERE folder = ?", [str(folder)])


def with_id(db: Database, workflow_id: str | None) -> list[Row]:
    return db.rows("SELECT * FROM workflows WHERE id = ?", [workflow_id])


def list_all(db: Database) -> list[Row]:
    """Every workflow, ordered by folder."""
    return db.rows("SELECT * FROM workflows ORDER BY folder")
