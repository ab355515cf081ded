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


def by_key(db: Database, key: str) -> Row | None:
    return db.row("SELECT key, id, folder FROM workflows WHERE key = ?", [key])


def by_folder(db: Database, folder: Path) -> Row | None:
    return db.row("SELECT key, id, folder FROM workflows WHERE folder = ?", [str(folder)])


def with_id(db: Database, workflow_id: str | None) -> list[Row]:
    return db.rows("SELECT key, id, folder FROM workflows WHERE id = ?", [workflow_id])


def list_all(db: Database) -> list[Row]:
    """Every workflow, ordered by folder."""
    return db.rows("SELECT key, id, folder FROM workflows ORDER BY folder")
