"""Operations that create, change, list and revoke webhooks, with which other systems start a workflow."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.operations.runs.running import HumanInputs, RouteSelections
from turnout.scheduling import webhooks
from turnout.scheduling.webhook_senders import Signature
from turnout.scheduling.webhooks import Webhook
from turnout.signatures import Fields, fields
from turnout.workflow.checks import Finding
from turnout.workflow.model import Id, UpperName


@dataclass
class NewWebhook:
    """A webhook that has just been created."""

    id: str
    token: str | None
    """It is shown only this once. A webhook that checks a signature has none."""
    path: str
    """Where on the server to post."""
    findings: list[Finding]


@dataclass
class ChangedWebhook:
    webhook: Webhook
    findings: list[Finding]


@dataclass
class WebhookList:
    webhooks: list[Webhook]


@operation("decide")
def create_webhook(
    ctx: Context,
    workflow: WorkflowName,
    id: Id,
    *,
    route_selections: RouteSelections = None,
    human_inputs: HumanInputs = None,
    group_name: str | None = None,
    wait_for_human: Annotated[bool, Field(description="Its runs ask their questions, and wait.")] = False,
    signature: Annotated[Signature | None, Field(description="Authenticate by this sender's signature.")] = None,
    secret: Annotated[UpperName | None, Field(description="The name of the secret that the sender signs with.")] = None,
) -> NewWebhook:
    """Make an address that can start this workflow, with these routes and answers, and can do nothing else."""
    webhook = Webhook(id, route_selections or {}, human_inputs or {}, group_name, wait_for_human, signature, secret)
    loaded = ctx.workflow(workflow)
    token, path = webhooks.create(ctx.home, loaded, webhook)
    return NewWebhook(id, None if signature else token, path, list(webhooks.findings(ctx.home, loaded, webhook)))


def _settings() -> Fields:
    return {name: field for name, field in fields(create_webhook).items() if name not in ("workflow", "id")}


@operation("decide", destructive=True)
def update_webhook(
    ctx: Context, workflow: WorkflowName, id: str, **changes: Annotated[Any, _settings]
) -> ChangedWebhook:
    """Change a webhook, keeping its address and its token. What is not given stays, and null clears a field."""
    loaded = ctx.workflow(workflow)
    webhook = webhooks.update(ctx.home, loaded, id, changes)
    return ChangedWebhook(webhook, list(webhooks.findings(ctx.home, loaded, webhook)))


@operation("read")
def list_webhooks(ctx: Context, workflow: WorkflowName) -> WebhookList:
    """A workflow's webhooks, without their tokens."""
    return WebhookList(webhooks.listed(ctx.home.db, ctx.workflow_key(workflow)))


@operation("decide", destructive=True)
def delete_webhook(ctx: Context, workflow: WorkflowName, id: str) -> WebhookList:
    """Revoke a webhook, and list those that are left."""
    webhooks.delete(ctx.home.db, ctx.workflow_key(workflow), id)
    return list_webhooks(ctx, workflow)
