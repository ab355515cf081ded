"""The SQL of the tables that several packages use, with one module for each table.

Call it as `tables.runs.find(db, run_id)`. A join lives with the table that it is mainly about. No function here opens a
transaction, so the caller decides what is committed together.
"""

from turnout.store.tables import (
    budget_questions,
    comparisons,
    disk_usage,
    events,
    failures,
    findings,
    forks,
    home,
    http_exchanges,
    idempotency_keys,
    inbox,
    item_keys,
    ledger,
    outbox,
    questions,
    revisions,
    run_routes,
    runs,
    scores,
    slack_messages,
    ticks,
    used_buttons,
    workflows,
)

__all__ = [
    "budget_questions",
    "comparisons",
    "disk_usage",
    "events",
    "failures",
    "findings",
    "forks",
    "home",
    "http_exchanges",
    "idempotency_keys",
    "inbox",
    "item_keys",
    "ledger",
    "outbox",
    "questions",
    "revisions",
    "run_routes",
    "runs",
    "scores",
    "slack_messages",
    "ticks",
    "used_buttons",
    "workflows",
]
