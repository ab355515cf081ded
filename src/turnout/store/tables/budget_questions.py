"""The `budget_questions` table, through which a run and all its children share one question about each budget cap."""

from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into


class CapKey(NamedTuple):
    run_id: str
    """The top-level run."""
    cap: str


_CLAIM = f"""{insert_into("budget_questions", (*CapKey._fields, "asked_by", "question_key"))}
    ON CONFLICT (run_id, cap) DO UPDATE SET asked_by = excluded.asked_by, question_key = excluded.question_key
    WHERE budget_questions.asked_by IS NULL OR budget_questions.asked_by = excluded.asked_by"""
_ASKED_BY = "run_id = ? AND asked_by = ?"


def find(db: Database, key: CapKey) -> Row | None:
    return db.row("SELECT * FROM budget_questions WHERE run_id = ? AND cap = ?", key)


def claim(db: Database, key: CapKey, asked_by: str, question_key: str) -> bool:
    """Make a run the one that asks about a cap. Returns False if another run is asking."""
    return db.execute(_CLAIM, [*key, asked_by, question_key]) == 1


def decide(db: Database, run_id: str, asked_by: str, question_key: str, raised_to: float | None) -> None:
    """Store a question's answer, which is the cap's new amount or None for "stop"."""
    sql = f"""UPDATE budget_questions SET asked_by = NULL, stopped = ?, raised_to = COALESCE(?, raised_to)
        WHERE {_ASKED_BY} AND question_key = ?"""
    db.execute(sql, [int(raised_to is None), raised_to, run_id, asked_by, question_key])


def release(db: Database, run_id: str, asked_by: str) -> bool:
    """Let another run ask in place of this one. Returns False if it was not asking."""
    return db.execute(f"UPDATE budget_questions SET asked_by = NULL WHERE {_ASKED_BY}", [run_id, asked_by]) > 0


def forget_stops(db: Database, run_id: str) -> None:
    db.execute("UPDATE budget_questions SET stopped = 0 WHERE run_id = ?", [run_id])
