"""The `slack_messages` table: the messages whose buttons have to be removed once their questions close."""

from turnout.store.database import Database, Row
from turnout.store.tables.sql import insert_into


def add(db: Database, channel: str, ts: str, question_id: str, *, is_batch: bool) -> None:
    sql = insert_into("slack_messages", ["channel", "ts", "question_id", "is_batch"])
    db.execute(sql, [channel, ts, question_id, int(is_batch)])


def outdated(db: Database) -> list[Row]:
    """The messages whose question has closed. That of a batch lasts until all the questions of its step have."""
    sql = """
        SELECT slack_messages.* FROM slack_messages
        JOIN questions AS own ON own.id = question_id JOIN runs AS asker ON asker.id = own.run_id
        WHERE own.open = 0 AND (is_batch = 0 OR NOT EXISTS (
            SELECT 1 FROM questions JOIN runs ON runs.id = questions.run_id
            WHERE questions.open = 1 AND questions.step_id = own.step_id
            AND runs.root_run_id = asker.root_run_id AND runs.workflow_key = asker.workflow_key))
        ORDER BY ts"""
    return db.rows(sql)


def delete(db: Database, message: Row) -> None:
    db.execute("DELETE FROM slack_messages WHERE channel = ? AND ts = ?", [message["channel"], message["ts"]])
