"""Webhooks: addresses that start one workflow and do nothing else."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from turnout.engine.lifecycle import approvers, launch
from turnout.engine.lifecycle.given_files import save_given
from turnout.engine.lifecycle.launch import RunRequest
from turnout.engine.run import run_folder
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.journal.writer import enqueue, new_run_id
from turnout.sandbox.files import remove_tree
from turnout.scheduling.webhook_senders import Delivery, Signature
from turnout.store import identity, tables, workflows
from turnout.store.database import Database, Row
from turnout.store.home import Home
from turnout.store.tables.webhooks import ADDRESS_LENGTH
from turnout.workflow.checks.finding import Finding, warning
from turnout.workflow.checks.inputs import PAYLOAD_FILE
from turnout.workflow.checks.unattended import Presets, unanswered
from turnout.workflow.definition import Workflow, load
from turnout.workflow.graph import graph_of

MAX_ACTIVE_RUNS = 100


@dataclass(frozen=True)
class Webhook:
    """What a call starts. Routes and answers are fixed here, so that a caller cannot bypass an approval."""

    id: str
    route_selections: dict[str, str] = field(default_factory=dict)
    human_inputs: dict[str, str] = field(default_factory=dict)
    group_name: str | None = None
    wait_for_human: bool = False
    signature: Signature | None = None
    secret: str | None = None
    """The name of the secret with which the sender signs."""
    path: str = ""

    @property
    def schedule_id(self) -> str:
        """The schedule id that its runs carry. It cannot clash with a real one, which has no colon."""
        return f"webhook:{self.id}"


@dataclass(frozen=True)
class WebhookCaller:
    """The webhook that a call is for, and its workflow."""

    webhook: Webhook
    workflow_key: str
    folder: Path


def create(home: Home, workflow: Workflow, webhook: Webhook) -> tuple[str, str]:
    """Add a webhook, and return its token and its path. Only the token's digest is stored."""
    _verify(home, workflow, webhook)
    token = f"hook_{secrets.token_urlsafe(32)}"
    key = workflows.register(home.db, workflow)
    if not tables.webhooks.add(home.db, key, webhook.id, _digest(token), json.dumps(asdict(webhook))):
        message = f'There is already a webhook "{webhook.id}". Delete it, or choose another id.'
        raise Refusal(ErrorCode.DUPLICATE_ID, message).at(["id"], "is already in use. Choose another.")
    return token, _path(_digest(token))


def update(home: Home, workflow: Workflow, webhook_id: str, changes: Mapping[str, Any]) -> Webhook:
    """Change some of a webhook's fields, and return it. None restores a default. Its path and its token stay."""
    db, key = home.db, workflows.register(home.db, workflow)
    defaults = Webhook(webhook_id)
    values = {name: getattr(defaults, name) if value is None else value for name, value in changes.items()}
    if not (before := next((each for each in listed(db, key) if each.id == webhook_id), None)):
        raise _unknown(db, key, webhook_id)
    webhook = replace(before, **values)
    if before.signature and not webhook.signature:
        problem = "cannot be removed, because nobody has a token for this webhook. Add another webhook instead."
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f"The signature {problem}").at(["signature"], problem)
    _verify(home, workflow, webhook)
    tables.webhooks.set_request(db, key, webhook_id, json.dumps(asdict(webhook)))
    return webhook


def _verify(home: Home, workflow: Workflow, webhook: Webhook) -> None:
    if bool(webhook.signature) != bool(webhook.secret):
        missing = "secret" if webhook.signature else "signature"
        problem = "is missing. A signature is checked with a secret. Give both, or neither to get a token."
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, f"The {missing} {problem}").at([missing], problem)
    if others := [name for name in workflow.plan.inputs if name != PAYLOAD_FILE]:
        problem = f'The plan needs the input "{others[0]}", and a webhook gives only {PAYLOAD_FILE}.'
        raise Refusal(ErrorCode.MISSING_INPUT, f"{problem} Remove it from the plan's inputs.")
    _verify_choices(home, workflow, _request(workflow, webhook, {}))


def listed(db: Database, key: str) -> list[Webhook]:
    """A workflow's webhooks, ordered by id."""
    return [_webhook(row) for row in tables.webhooks.of_workflow(db, key)]


def delete(db: Database, key: str, webhook_id: str) -> None:
    if not tables.webhooks.delete(db, key, webhook_id):
        raise _unknown(db, key, webhook_id)


def _unknown(db: Database, key: str, webhook_id: str) -> Refusal:
    remedy = suggestion(webhook_id, (webhook.id for webhook in listed(db, key)))
    return Refusal(ErrorCode.UNKNOWN_WEBHOOK, f'The workflow has no webhook "{webhook_id}". {remedy}')


def findings(home: Home, workflow: Workflow, webhook: Webhook) -> Iterator[Finding]:
    """Warn if the webhook's runs would meet a question that they cannot ask, or if its secret is not set."""
    if webhook.secret and webhook.secret not in home.secrets.names():
        problem = f'Webhook "{webhook.id}" refuses every call until its secret is set.'
        yield Finding(ErrorCode.MISSING_SECRET, "warning", None, f"{problem} Store a secret named {webhook.secret}.")
    presets = Presets(webhook.route_selections, webhook.human_inputs, webhook.wait_for_human)
    for step_id in unanswered(graph_of(workflow), presets) if workflow.plan.steps else ():
        asks = workflow.plan.by_id[step_id].asks_person
        remedy = "Let the webhook wait for a person, or give it the answer" if asks else "Give the webhook the choice"
        problem = f'has no answer when webhook "{webhook.id}" reaches it, so the run fails.'
        yield warning(
            "unattended-question", step_id, f"{problem} {remedy} in advance.", cause="webhook", name=webhook.id
        )


def identify(db: Database, address: str | None, token: str | None) -> WebhookCaller:
    """Find a call's webhook. It is refused without the token, unless the webhook checks a signature instead."""
    digest = _digest(token or "")
    prefix = address if address and address.isascii() and address.isalnum() else digest[:ADDRESS_LENGTH]
    if row := tables.webhooks.at_address(db, prefix):
        webhook = _webhook(row)
        if webhook.signature or secrets.compare_digest(digest, row["token_digest"]):
            return WebhookCaller(webhook, row["key"], Path(row["folder"]))
    raise Refusal(
        ErrorCode.UNAUTHORIZED,
        'Post to the path from `turnout webhooks create`, with "Authorization: Bearer TOKEN" or a signature.',
    )


def start(home: Home, caller: WebhookCaller, delivery: Delivery) -> tuple[str, bool]:
    """Queue a run, unless this delivery has already started one. Returns the run's id, and whether it is new."""
    db, webhook = home.db, caller.webhook
    if earlier := _earlier_run(db, caller, delivery.id):
        return earlier, False
    identity.require_not_paused(db, caller.workflow_key)
    _require_room(db, caller)
    workflow = load(caller.folder)
    _verify_choices(home, workflow, request := _request(workflow, webhook, delivery.variables))
    # Loading a model's SDK can take longer than the three seconds that Slack waits, and GitHub never sends a refused
    # call again. So a signed call is stored anyway, and a run that then lacks its model fails and can be resumed.
    created = launch.admit(home, workflow, request, with_prerequisites=not webhook.signature)
    created.restricted = True
    folder = run_folder(workflow.folder, run_id := new_run_id(time.time()))
    save_given(folder, {PAYLOAD_FILE: delivery.payload.data})
    try:
        with db.transaction():
            if not (earlier := _earlier_run(db, caller, delivery.id)):
                _require_room(db, caller)
                _remember(db, caller, delivery.id, enqueue(db, created, workflow.snapshot, run_id))
    except Refusal:
        remove_tree(folder)
        raise
    if earlier:
        remove_tree(folder)
    return earlier or run_id, not earlier


def _verify_choices(home: Home, workflow: Workflow, request: RunRequest) -> None:
    """Refuse a wrong route. A caller is no approver, so also refuse to pass an approval that no admin has decided."""
    selections, inputs = launch.choices_of(home, workflow, request)
    if not request.attended and (reserved := approvers.reserved_steps(home.db, workflow, None)):
        unanswered = graph_of(workflow).reachable(selections) - {*selections, *inputs}
        remedy = "An admin can let the webhook wait for a person, or give it the choice in advance."
        approvers.refuse_defaults(reserved, unanswered, remedy)


def _remember(db: Database, caller: WebhookCaller, idempotency_key: str | None, run_id: str) -> None:
    if idempotency_key is not None:
        tables.webhook_calls.add(db, caller.workflow_key, caller.webhook.id, idempotency_key, run_id)


def _earlier_run(db: Database, caller: WebhookCaller, idempotency_key: str | None) -> str | None:
    """The run that this key started. If it was pruned the call is refused, since a new run would repeat its effects."""
    if not (call := tables.webhook_calls.find_run(db, caller.workflow_key, caller.webhook.id, idempotency_key)):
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
            ErrorCode.UNKNOWN_GROUP,
            "A webhook starts one run, but the workflow has several groups. Choose one for it, as with --group NAME.",
        )
    return RunRequest(
        webhook.route_selections,
        webhook.human_inputs,
        variables,
        group,
        attended=webhook.wait_for_human,
        file_names=[PAYLOAD_FILE],
        schedule_id=webhook.schedule_id,
    )


def _require_room(db: Database, caller: WebhookCaller) -> None:
    active = tables.runs.active_ids_of_schedule(db, caller.workflow_key, caller.webhook.schedule_id)
    if len(active) >= MAX_ACTIVE_RUNS:
        raise Refusal(
            ErrorCode.TOO_MANY_RUNS, f"{MAX_ACTIVE_RUNS} runs of this webhook are queued or running. Try again later."
        )


def _webhook(row: Row) -> Webhook:
    return Webhook(**json.loads(row["request"]) | {"path": _path(row["token_digest"])})


def _path(token_digest: str) -> str:
    return f"/webhook/{token_digest[:ADDRESS_LENGTH]}"


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()
