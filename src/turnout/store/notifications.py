"""Stored digests: each workflow's stream, each route's history, and what has yet to be sent."""

import json
import os
import time
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store.database import Database, Row
from turnout.store.digests import Digest, Fact, Health, RouteEntry, Section
from turnout.store.home import Home

Kind = Literal["run", "pulse", "alert"]
"""An alert is a reminder, a batch's questions, or a question or failure of a run that no schedule started."""
Status = Literal["pending", "sent", "partial", "failed", "stored"]
"""A digest is only "stored" when there was no URL to send it to."""

KEPT = 50
MAX_BYTES = 2**20

_ROUTE = "workflow_key = ? AND kind = ? AND route_step_id = ? AND route_id = ?"


@dataclass
class Receipt:
    """What became of a digest at one URL."""

    url_hash: str
    name: str
    status: Literal["pending", "sending", "sent", "failed"] = "pending"
    tries: int = 0
    maybe_repeated: bool = False
    """A try was cut off or timed out, so it is unknown whether that one arrived."""
    problem: str | None = None


@dataclass(frozen=True)
class Subject:
    """What a notification asks people to act on. One that has a subject also goes to users and to Slack."""

    kind: Literal["question", "batch", "failure"]
    question_ids: list[str] = field(default_factory=list)
    """For a batch, those that the digest's sections list."""


@dataclass
class Notification:
    """A stored digest, and the state of its delivery."""

    id: str
    kind: Kind
    run_id: str | None
    at: datetime
    digest: Digest
    status: Status
    receipts: list[Receipt]
    subject: Subject | None = None
    retry_at: float | None = None
    """When the recipients that could not be reached are tried again, in seconds since the Unix epoch."""


@dataclass
class RouteUpdate:
    """The latest thing that a notification said about one route."""

    status: Health
    at: datetime
    run_id: str | None
    notification_id: str
    entry: RouteEntry


def record(
    home: Home,
    workflow_key: str,
    kind: Kind,
    digest: Digest,
    *,
    run_id: str | None = None,
    name: str | None = None,
    at: float | None = None,
    subject: Subject | None = None,
) -> str:
    """Store a digest, masked and ready to be sent, and return its id. Recording a `name` again changes nothing."""
    db, name, at = home.db, name or f"n-{os.urandom(8).hex()}", at or time.time()
    text = json.dumps(asdict(masked(home, digest)))
    if len(text) > MAX_BYTES:
        raise Refusal(
            ErrorCode.INVALID_ARGUMENTS, f"A digest can hold {MAX_BYTES >> 20} MB. Link to a file for the rest."
        )
    insert = """
        INSERT INTO notifications (id, workflow_key, kind, run_id, at, digest, subject, status, receipts)
        VALUES (?, ?, ?, ?, ?, ?, ?, 'pending', '[]') ON CONFLICT DO NOTHING"""
    insert_route = """
        INSERT INTO notification_routes (workflow_key, kind, route_step_id, route_id, at, notification_id)
        VALUES (?, ?, ?, ?, ?, ?)"""
    with db.transaction():
        if db.execute(insert, [name, workflow_key, kind, run_id, at, text, subject and json.dumps(asdict(subject))]):
            for entry in digest.routes:
                route = [workflow_key, kind, *entry.route]
                db.execute(insert_route, [*route, at, name])
                _prune_route(db, route)
            _prune_stream(db, workflow_key, kind, spared=name)
    return name


def masked(home: Home, digest: Digest) -> Digest:
    """The digest with its secrets masked. Do this before rendering, because escaping would disguise a secret."""
    hidden = _digest(home.secrets.mask()(asdict(digest)))
    routes = [
        replace(entry, routing_step_id=plain.routing_step_id, route_id=plain.route_id, status=plain.status)
        for entry, plain in zip(hidden.routes, digest.routes, strict=True)
    ]
    return replace(hidden, status=digest.status, routes=routes)


def _prune_route(db: Database, route: list[str]) -> None:
    newest = f"SELECT notification_id FROM notification_routes WHERE {_ROUTE} ORDER BY at DESC LIMIT {KEPT}"
    db.execute(f"DELETE FROM notification_routes WHERE {_ROUTE} AND notification_id NOT IN ({newest})", route * 2)


def _prune_stream(db: Database, workflow_key: str, kind: Kind, spared: str) -> None:
    stream = "workflow_key = ? AND kind = ?"
    db.execute(
        f"""DELETE FROM notifications WHERE {stream}
            AND id NOT IN (SELECT id FROM notifications WHERE {stream} ORDER BY at DESC LIMIT {KEPT})
            AND id NOT IN (SELECT notification_id FROM notification_routes WHERE {stream})
            AND status <> 'pending' AND retry_at IS NULL AND id <> ?""",
        [*[workflow_key, kind] * 3, spared],
    )


def save_progress(db: Database, notification: Notification) -> None:
    receipts = json.dumps([asdict(receipt) for receipt in notification.receipts])
    update = "UPDATE notifications SET status = ?, receipts = ?, retry_at = ? WHERE id = ?"
    db.execute(update, [notification.status, receipts, notification.retry_at, notification.id])


def find(db: Database, id: str) -> Notification | None:
    row = db.row("SELECT * FROM notifications WHERE id = ?", [id])
    return _notification(row) if row else None


def pending(db: Database) -> list[Row]:
    """The `id`, `run_id` and workflow `folder` of each notification that is due to be sent, or tried again."""
    select = "SELECT notifications.id, run_id, folder FROM notifications JOIN workflows ON key = workflow_key"
    return db.rows(f"{select} WHERE status = 'pending' UNION {select} WHERE retry_at <= ?", [time.time()])


def drop_pending(db: Database) -> None:
    """Keep the notifications that have yet to be sent, but never send them."""
    db.execute("UPDATE notifications SET status = 'stored' WHERE status = 'pending'")
    db.execute("UPDATE notifications SET retry_at = NULL WHERE retry_at IS NOT NULL")


def of_run(db: Database, workflow_key: str, run_id: str) -> list[Notification]:
    """A run's notifications other than alerts, oldest first."""
    query = "SELECT * FROM notifications WHERE workflow_key = ? AND run_id = ? AND kind <> 'alert' ORDER BY at"
    return [_notification(row) for row in db.rows(query, [workflow_key, run_id])]


def recent(
    db: Database, workflow_key: str, kind: Kind, route: tuple[str, str] | None = None, limit: int = KEPT
) -> list[Notification]:
    """A workflow's notifications, newest first, or only those that have an entry for one route."""
    among = f"id IN (SELECT notification_id FROM notification_routes WHERE {_ROUTE})"
    where = among if route else "workflow_key = ? AND kind = ?"
    query = f"SELECT * FROM notifications WHERE {where} ORDER BY at DESC LIMIT ?"
    return [_notification(row) for row in db.rows(query, [workflow_key, kind, *(route or ()), limit])]


def latest_by_route(db: Database, workflow_key: str, kind: Kind) -> dict[tuple[str, str], RouteUpdate]:
    """The latest entry for each route, by routing step id and route id."""
    rows = db.rows(
        """SELECT route_step_id, route_id, notifications.*
           FROM (
               SELECT workflow_key, kind, route_step_id, route_id, MAX(at) AS at FROM notification_routes
               WHERE workflow_key = ? AND kind = ? GROUP BY workflow_key, kind, route_step_id, route_id
           ) AS latest
           JOIN notification_routes USING (workflow_key, kind, route_step_id, route_id, at)
           JOIN notifications ON id = notification_id""",
        [workflow_key, kind],
    )
    parsed = {name: _notification(row) for name, row in {row["id"]: row for row in rows}.items()}
    return {
        entry.route: RouteUpdate(entry.status, found.at, found.run_id, found.id, entry)
        for row in rows
        for found in [parsed[row["id"]]]
        for entry in found.digest.routes
        if entry.route == (row["route_step_id"], row["route_id"])
    }


def _notification(row: Row) -> Notification:
    digest = _digest(json.loads(row["digest"]))
    receipts = [Receipt(**receipt) for receipt in json.loads(row["receipts"])]
    at = datetime.fromtimestamp(row["at"], UTC)
    subject = Subject(**json.loads(row["subject"])) if row["subject"] else None
    return Notification(
        row["id"], row["kind"], row["run_id"], at, digest, row["status"], receipts, subject, row["retry_at"]
    )


def _digest(stored: dict[str, Any]) -> Digest:
    return Digest(**_content(stored | {"routes": [RouteEntry(**_content(entry)) for entry in stored["routes"]]}))


def _content(stored: dict[str, Any]) -> dict[str, Any]:
    sections = [Section(**section) for section in stored["sections"]]
    return stored | {"fields": [Fact(**fact) for fact in stored["fields"]], "sections": sections}
