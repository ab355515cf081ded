"""The `pulse_paces` table: how often each workflow's built-in Pulse schedule fires."""

from turnout.store.database import Database


def cron_expression(db: Database, workflow_key: str) -> str | None:
    row = db.row("SELECT cron_expression FROM pulse_paces WHERE workflow_key = ?", [workflow_key])
    return row["cron_expression"] if row else None


def save(db: Database, workflow_key: str, cron_expression: str) -> None:
    sql = """
        INSERT INTO pulse_paces (workflow_key, cron_expression) VALUES (?, ?)
        ON CONFLICT (workflow_key) DO UPDATE SET cron_expression = excluded.cron_expression"""
    db.execute(sql, [workflow_key, cron_expression])
