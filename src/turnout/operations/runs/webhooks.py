"""Operations that create, list and revoke webhooks, with which other systems start a workflow."""

from dataclasses import dataclass

from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.operations.runs.running import HumanInputs, RouteSelections
from turnout.scheduling import webhooks
from turnout.scheduling.webhooks import Webhook
from turnout.workflow.model import Id


@dataclass
class NewWebhook:
    """A webhook that has just been created."""

    id: str
    token: str
    """It is shown only this once."""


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
) -> NewWebhook:
    """Make a token that can start this workflow, with these routes and answers, and can do nothing else."""
    webhook = Webhook(id, route_selections or {}, human_inputs or {}, group_name)
    return NewWebhook(id, webhooks.create(ctx.home, ctx.workflow(workflow), webhook))


@operation("read")
def list_webhooks(ctx: Context, workflow: WorkflowName) -> WebhookList:
    """A workflow's webhooks, without their tokens."""
    return WebhookList(webhooks.listed(ctx.home.db, ctx.workflow_key(workflow)))


@operation("decide", destructive=True)
def delete_webhook(ctx: Context, workflow: WorkflowName, id: str) -> WebhookList:
    """Revoke a webhook's token, and list those that are left."""
    webhooks.delete(ctx.home.db, ctx.workflow_key(workflow), id)
    return list_webhooks(ctx, workflow)
