"""Webhooks: tokens that can start one workflow and do nothing else. The SQL of `webhooks` and `webhook_calls`."""

import json
import secrets
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from pathlib import Path

from turnout.engine.lifecycle import approvers, launch
from turnout.engine.lifecycle.launch import RunRequest
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.writer import enqueue
from turnout.store import identity, tables, workflows
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.workflow.definition import Workflow, load
from turnout.workflow.graph import graph_of

MAX_ACTIVE_RUNS = 100


@dataclass(frozen=True)
class Webhook:
    """What a token starts. Routes and answers are fixed here, so that a caller cannot bypass an approval."""

    id: str
    route_selections: dict[str, str] = field(default_factory=dict)
    human_inputs: dict[str, str] = field(default_factory=dict)
    group_name: str | None = None

    @property
    def schedule_id(self) -> str:
        """The schedule id that its runs carry. It cannot clash with a real one, which has no colon."""
        return f"webhook:{self.id}"


@dataclass(frozen=True)
class WebhookCaller:
    """The webhook that a token belongs to, and its workflow."""

    webhook: Webhook
    workflow_key: str
    folder: Path


def create(home: Home, workflow: Workflow, webhook: Webhook) -> str:
    """Add a webhook and return its token. Only the token's digest is stored."""
    _verify_choices(home, workflow, _request(workflow, webhook, {}))
    token = f"hook_{secrets.token_urlsafe(32)}"
    values = [workflows.register(home.db, workflow), webhook.id, _digest(token), json.dumps(asdict(webhook))]
    sql = "INSERT INTO webhooks (workflow_key, id, token_digest, request) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    if not home.db.execute(sql, values):
        raise Refusal(
            ErrorCode.DUPLICATE_ID, f'There is already a webhook "{webhook.id}". Delete it, or choose another id.'
        )
    return token


def listed(db: Database, key: str) -> list[Webhook]:
    """A workflow's webhooks, ordered by id."""
    rows = db.rows("SELECT request FROM webhooks WHERE workflow_key = ? ORDER BY id", [key])
    return [Webhook(**json.loads(row["request"])) for row in rows]


def delete(db: Database, key: str, webhook_id: str) -> None:
    if not db.execute("DELETE FROM webhooks WHERE workflow_key = ? AND id = ?", [key, webhook_id]):
        remedy = suggestion(webhook_id, (webhook.id for webhook in listed(db, key)))
        raise Refusal(ErrorCode.UNKNOWN_WEBHOOK, f'The workflow has no webhook "{webhook_id}". {remedy}')


def identify(db: Database, token: str) -> WebhookCaller:
    """Find the webhook that a token belongs to, or refuse the caller."""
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
    db = home.db
    if earlier := _earlier_run(db, caller, idempotency_key):
        return earlier, False
    identity.require_not_paused(db, caller.workflow_key)
    workflow = load(caller.folder)
    _verify_choices(home, workflow, request := _request(workflow, caller.webhook, variables))
    created = launch.admit(home, workflow, request)
    created.restricted = True
    with db.transaction():
        if earlier := _earlier_run(db, caller, idempotency_key):
            return earlier, False
        _require_room(db, caller)
        run_id = enqueue(db, created, workflow.snapshot)
        if idempotency_key is not None:
            sql = "INSERT INTO webhook_calls (workflow_key, webhook_id, idempotency_key, run_id) VALUES (?, ?, ?, ?)"
            db.execute(sql, [caller.workflow_key, caller.webhook.id, idempotency_key, run_id])
    return run_id, True


def _verify_choices(home: Home, workflow: Workflow, request: RunRequest) -> None:
    """Refuse a wrong route. A caller is no approver, so also refuse to pass an approval that no admin has decided."""
    selections, inputs = launch.choices_of(home, workflow, request)
    if reserved := approvers.reserved_steps(home.db, workflow, None):
        unanswered = graph_of(workflow).reachable(selections) - {*selections, *inputs}
        remedy = "Have an admin create the webhook with a route for it, or remove the default."
        approvers.refuse_defaults(reserved, unanswered, remedy)


def _earlier_run(db: Database, caller: WebhookCaller, idempotency_key: str | None) -> str | None:
    """The run that this key started. If it was pruned the call is refused, since a new run would repeat its effects."""
    sql = """
        SELECT run_id, status, pruned FROM webhook_calls JOIN runs ON runs.id = run_id
        WHERE webhook_calls.workflow_key = ? AND webhook_id = ? AND idempotency_key = ?"""
    if not (call := db.row(sql, [caller.workflow_key, caller.webhook.id, idempotency_key])):
        return None
    if call["pruned"]:
        raise Refusal(
            ErrorCode.RUN_PRUNED,
            f"This Idempotency-Key started run {call['run_id']}, which ended as {call['status']} and has since been "
            "pruned. Nothing was started. To run it again, send a new key.",
        )
    return str(call["run_id"])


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
    active = tables.runs.active_ids_of_schedule(db, caller.workflow_key, caller.webhook.schedule_id)
    if len(active) >= MAX_ACTIVE_RUNS:
        raise Refusal(
            ErrorCode.TOO_MANY_RUNS, f"{MAX_ACTIVE_RUNS} runs of this webhook are queued or running. Try again later."
        )


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()
