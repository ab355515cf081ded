"""The `questions` table: what runs have asked people, and which questions are still open."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from turnout.store.database import Database, Row
from turnout.store.tables.runs.children import DESCENDANTS
from turnout.store.tables.sql import insert_into, placeholders

_OPEN = """
    SELECT questions.*, workflows.id AS workflow, workflow_key, kind, root_run_id, item_key,
        group_name, route_step_id, route_id
    FROM questions JOIN runs ON runs.id = run_id JOIN workflows ON key = workflow_key WHERE open = 1"""
_IN_BATCH = "JOIN runs ON runs.id = run_id WHERE open = 1 AND root_run_id = ? AND workflow_key = ? AND step_id = ?"


class QuestionRow(NamedTuple):
    """One row of the table. `options`, `context`, `approvers`, `files` and `fields` are JSON."""

    id: str
    run_id: str
    step_id: str
    question: str
    options: str
    context: str
    asked_at: float
    deadline: float | None
    open: int = 1
    approvers: str | None = None
    files: str = "[]"
    fields: str = "[]"
    least_role: str = "approver"


class BatchStep(NamedTuple):
    """One step of the child runs below one top-level run. Its questions are announced together."""

    root_run_id: str
    workflow_key: str
    step_id: str


def insert(db: Database, question: QuestionRow) -> None:
    db.execute(insert_into("questions", QuestionRow._fields), question)


def close(db: Database, question_ids: Iterable[str]) -> None:
    db.execute_many("UPDATE questions SET open = 0 WHERE id = ?", [[question_id] for question_id in question_ids])


def close_if_open(db: Database, question_id: str) -> bool:
    return db.execute("UPDATE questions SET open = 0 WHERE id = ? AND open = 1", [question_id]) == 1


def run_id_of(db: Database, question_id: str) -> str | None:
    row = db.row("SELECT run_id FROM questions WHERE id = ?", [question_id])
    return row["run_id"] if row else None


def open_ids(db: Database, run_id: str) -> list[str]:
    return [row["id"] for row in db.rows("SELECT id FROM questions WHERE run_id = ? AND open = 1", [run_id])]


def open_ids_starting_with(db: Database, prefix: str, limit: int) -> list[str]:
    sql = "SELECT id FROM questions WHERE open = 1 AND substr(id, 1, ?) = ? LIMIT ?"
    return [row["id"] for row in db.rows(sql, [len(prefix), prefix, limit])]


def open_of_workflows(db: Database, keys: Sequence[str], limit: int) -> list[Row]:
    """The oldest open questions of these workflows, each with its run's `kind`, `workflow` and `workflow_key`."""
    if not (keys and limit):
        return []
    # "|| ''" keeps the planner from going through all the runs of these workflows.
    sql = f"{_OPEN} AND workflow_key || '' IN ({placeholders(keys)}) ORDER BY asked_at, questions.id LIMIT ?"
    return db.rows(sql, [*keys, limit])


def open_counts(db: Database) -> list[Row]:
    """The `size` of each group of open questions that share a `workflow` and its key, `least_role` and `approvers`."""
    sql = """
        SELECT counts.*, workflows.id AS workflow FROM (
            SELECT workflow_key || '' AS workflow_key, least_role, approvers, count(*) AS size
            FROM questions JOIN runs ON runs.id = run_id WHERE open = 1 GROUP BY 1, 2, 3
        ) AS counts JOIN workflows ON key = workflow_key"""
    return db.rows(sql)


def open_of_runs(db: Database, run_ids: Sequence[str]) -> list[Row]:
    """The open questions of these runs, in the same form and order as `open_of_workflows`."""
    return db.rows(f"{_OPEN} AND run_id IN ({placeholders(run_ids)}) ORDER BY asked_at", run_ids)


def open_of_descendants(db: Database, run_id: str, limit: int | None = None) -> list[Row]:
    """The open questions of the children that a run is waiting for, at any depth."""
    sql = f"{DESCENDANTS} {_OPEN} AND run_id IN (SELECT id FROM descendants) ORDER BY position, asked_at"
    return db.rows(sql, [run_id]) if limit is None else db.rows(f"{sql} LIMIT ?", [run_id, limit])


def open_under_root(db: Database, run_id: str, limit: int) -> list[Row]:
    """The first open questions of the child runs below a top-level run."""
    return db.rows(f"{_OPEN} AND root_run_id = ? ORDER BY position, asked_at LIMIT ?", [run_id, limit])


def count_in_batch(db: Database, step: BatchStep) -> tuple[int, float | None]:
    """How many of the step's questions are open, and their earliest deadline."""
    sql = f"SELECT count(*) AS size, min(deadline) AS deadline FROM questions {_IN_BATCH}"
    [row] = db.rows(sql, step)
    return row["size"], row["deadline"]


def open_in_batch(db: Database, step: BatchStep, limit: int) -> list[str]:
    """The ids of the step's first open questions, in the order of their items."""
    sql = f"SELECT questions.id FROM questions {_IN_BATCH} ORDER BY position, asked_at LIMIT ?"
    return [row["id"] for row in db.rows(sql, [*step, limit])]


def count_open(db: Database) -> int:
    return int(db.rows("SELECT count(*) FROM questions WHERE open = 1")[0][0])
