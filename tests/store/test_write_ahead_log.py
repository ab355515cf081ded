"""SQLite's write-ahead log stays small, although readers keep SQLite from reusing it."""

import sqlite3
from contextlib import closing

from turnout.store import sqlite

LIMIT = 2**20


def test_the_log_is_emptied_once_a_long_read_has_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "MAX_LOG_GROWTH", LIMIT)
    monkeypatch.setattr(sqlite, "CHECKPOINT_TIMEOUT", 0)
    log = tmp_path / "db.sqlite-wal"
    with closing(sqlite.Sqlite(tmp_path / "db.sqlite")) as db, closing(sqlite3.connect(db.name)) as reader:
        db.rows("CREATE TABLE filler (data)")

        def write():
            with db.transaction():
                db.execute("INSERT INTO filler (data) VALUES (zeroblob(?))", [LIMIT])

        reader.execute("BEGIN")
        reader.execute("SELECT * FROM filler").fetchall()
        write()
        write()
        assert log.stat().st_size > 2 * LIMIT
        reader.rollback()
        write()
        assert log.stat().st_size == 0
        assert reader.execute("SELECT count(*) FROM filler").fetchone() == (3,)
