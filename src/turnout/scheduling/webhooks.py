"""Tokens that can each start one workflow in one way, and nothing else."""

import json
import secrets
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path

from turnout.engine.lifecycle import launch
from turnout.engine.lifecycle.launch import RunRequest
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.writer import enqueue
from turnout.scheduling.firing import going
from turnout.store import workflows
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.workflow.definition import Workflow, load

MAX_GOING = 100


@dataclass(frozen=True)
class Webhook:
    """Routes and answers are fixed here, not by the caller, who could otherwise step around an approval."""

    id: str
    route_selections: dict[str, str] = field(default_factory=dict)
    human_inputs: dict[str, str] = field(default_factory=dict)
    group_name: str | None = None

    @property
    def schedule_id(self) -> str:
        """Its runs count as scheduled ones. No schedule's id has a colon."""
        return f"webhook:{self.id}"


@dataclass(frozen=True)
class WebhookCaller:
    webhook: Webhook
    workflow_key: str
    folder: Path


def create(home: Home, workflow: Workflow, webhook: Webhook) -> str:
    """The new token, of which only a digest is kept."""
    launch.choices_of(home, workflow, _request(workflow, webhook, {}))  # refuses a slip now, not at the first call
    token = f"hook_{secrets.token_urlsafe(32)}"
    values = [workflows.register(home.db, workflow), webhook.id, _digest(token), json.dumps(asdict(webhook))]
    if not home.db.execute("INSERT INTO webhooks VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", values):
        raise Refusal(
            ErrorCode.DUPLICATE_ID, f'There is already a webhook "{webhook.id}". Delete it, or choose another id.'
        )
    return token


def listed(db: Database, key: str) -> list[Webhook]:
    rows = db.rows("SELECT request FROM webhooks WHERE workflow_key = ? ORDER BY id", [key])
    return [Webhook(**json.loads(row["request"])) for row in rows]


def delete(db: Database, key: str, webhook_id: str) -> None:
    if not db.execute("DELETE FROM webhooks WHERE workflow_key = ? AND id = ?", [key, webhook_id]):
        remedy = suggestion(webhook_id, (webhook.id for webhook in listed(db, key)))
        raise Refusal(ErrorCode.UNKNOWN_WEBHOOK, f'The workflow has no webhook "{webhook_id}". {remedy}')


def identify(db: Database, token: str) -> WebhookCaller:
    sql = "SELECT request, key, folder FROM webhooks JOIN workflows ON key = workflow_key WHERE token_digest = ?"
    if not (row := db.row(sql, [_digest(token)])):
        raise Refusal(
            ErrorCode.UNAUTHORIZED, 'Send "Authorization: Bearer TOKEN", with a token from `turnout webhooks create`.'
        )
    return WebhookCaller(Webhook(**json.loads(row["request"])), row["key"], Path(row["folder"]))


def start(
    home: Home, caller: WebhookCaller, variables: dict[str, str], idempotency_key: str | None
) -> tuple[str, bool]:
    """Queue a run, unless this key has already started one. Returns the run's id, and whether it is new."""
    db, call = home.db, [caller.workflow_key, caller.webhook.id, idempotency_key]
    earlier = "SELECT run_id FROM webhook_calls WHERE workflow_key = ? AND webhook_id = ? AND idempotency_key = ?"
    if first := db.row(earlier, call):
        return first["run_id"], False
    workflow = load(caller.folder)
    created = launch.admit(home, workflow, _request(workflow, caller.webhook, variables))
    with db.transaction():
        if first := db.row(earlier, call):
            return first["run_id"], False
        _require_room(db, caller)
        run_id = enqueue(db, created, workflow.snapshot)
        if idempotency_key is not None:
            db.execute("INSERT INTO webhook_calls VALUES (?, ?, ?, ?)", [*call, run_id])
    return run_id, True


def _request(workflow: Workflow, webhook: Webhook, variables: dict[str, str]) -> RunRequest:
    group, *others = launch.group_names(workflow, [webhook.group_name] if webhook.group_name else [])
    if others:
        raise Refusal(
            ErrorCode.UNKNOWN_GROUP, "A webhook starts one run, and the workflow has several groups. Give it one."
        )
    return RunRequest(
        webhook.route_selections,
        webhook.human_inputs,
        variables,
        group,
        attended=False,
        schedule_id=webhook.schedule_id,
    )


def _require_room(db: Database, caller: WebhookCaller) -> None:
    if len(going(db, caller.workflow_key, caller.webhook.schedule_id)) >= MAX_GOING:
        raise Refusal(
            ErrorCode.TOO_MANY_RUNS, f"{MAX_GOING} runs of this webhook are queued or running. Try again later."
        )


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()
