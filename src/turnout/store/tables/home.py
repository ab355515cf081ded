"""The `home` table. In PostgreSQL, its one row names the home folder that goes with the database."""

from turnout.store.database import Database


def paired_id(db: Database) -> str | None:
    row = db.row("SELECT id FROM home")
    return row["id"] if row else None


def pair(db: Database, home_id: str) -> None:
    db.execute("INSERT INTO home (id) VALUES (?)", [home_id])
