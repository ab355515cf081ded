"""Notifications, backups, and what the finalizer did."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from turnout.delivery import backup, restore, sending, stages
from turnout.delivery.concurrency import in_thread
from turnout.delivery.finalizer import is_finalized
from turnout.delivery.restore import Restored, SavedBackup
from turnout.delivery.stages import Outcome, Stage
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context, WorkflowName
from turnout.operations.principal import Permission
from turnout.operations.registry import operation
from turnout.operations.views.history import RouteFilter, one_route
from turnout.store import notifications
from turnout.store.digests import Digest, Facts, Health, Message, Sections, SummaryRoutes, Title, labelled
from turnout.store.notifications import Kind, Notification
from turnout.store.workflows import register

Source = Annotated[str | None, Field(description="A destination, as in workflow.json. The home folder by default.")]


@dataclass
class Notified:
    """The stored notification, and whether it was sent."""

    notification_id: str
    status: stages.Status
    reason: str


@dataclass
class NotificationList:
    notifications: list[Notification]


@dataclass
class Finalization:
    """The stages that followed a run, and whether all that were due have been done."""

    finalized: bool
    stages: list[Stage]


@dataclass
class BackupList:
    backups: list[SavedBackup]


@operation("run")
async def notify_user(
    ctx: Context,
    workflow: WorkflowName,
    title: Title,
    *,
    message: Message = "",
    status: Health = "ok",
    fields: Facts = (),
    sections: Sections = (),
    summary_routes: SummaryRoutes = (),
    kind: Kind = "run",
) -> Notified:
    """Store one digest and send it to the workflow's URLs: a general part, and an entry for each route named."""
    loaded = await in_thread(lambda: ctx.workflow(workflow))
    routes = labelled(loaded, summary_routes)
    digest = Digest(
        title=title, status=status, message=message, fields=list(fields), sections=list(sections), routes=routes
    )
    stored = await in_thread(lambda: notifications.record(ctx.home, register(ctx.home.db, loaded), kind, digest))
    outcome = await sending.send(ctx.home, loaded.manifest.notifications, stored)
    return Notified(stored, outcome.status, outcome.reason)


@operation("read")
def list_notifications(
    ctx: Context,
    workflow: WorkflowName,
    *,
    kind: Kind | None = None,
    route: RouteFilter = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = notifications.KEPT,
) -> NotificationList:
    """Digests, newest first, each with its delivery status at every URL."""
    kinds: list[Kind] = [kind] if kind else ["run", "pulse", "alert"]
    found = [
        notification
        for key in ctx.workflow_keys(workflow)
        for each in kinds
        for notification in notifications.recent(ctx.home.db, key, each, one_route(route), limit)
    ]
    return NotificationList(sorted(found, key=lambda notification: notification.at, reverse=True)[:limit])


@operation("read")
def get_finalization(ctx: Context, run_id: str) -> Finalization:
    """The status of each stage that followed a scheduled run, and the reason for it."""
    ctx.run(run_id)
    return Finalization(is_finalized(ctx.home.db, run_id), stages.stages_of(ctx.home, run_id))


@operation("run")
async def backup_workflow(ctx: Context, workflow: WorkflowName) -> Outcome:
    """Back a workflow up now, to the home folder and to its destinations."""
    loaded = await in_thread(lambda: ctx.workflow(workflow))
    key = await in_thread(lambda: register(ctx.home.db, loaded))
    outcome = await stages.attempt(lambda: backup.back_up(ctx.home, loaded, key))
    mask = await in_thread(lambda: ctx.home.secrets.mask())
    return Outcome(outcome.status, mask(outcome.reason))


@operation("decide", Permission.MANAGE_HOME, for_agents=False)
def list_backups(ctx: Context, *, source: Source = None) -> BackupList:
    """The backups in one place, newest first."""
    return BackupList(restore.list_saved(ctx.home, source, _base_folder(ctx)))


@operation("decide", Permission.MANAGE_HOME, for_agents=False)
def restore_workflow(
    ctx: Context,
    workflow: Annotated[str, Field(description="The id, key or former folder of the workflow that was saved.")],
    folder: Annotated[str | Path, Field(description="A new or empty folder.")],
    *,
    source: Source = None,
    backup: Annotated[str | None, Field(description="The newest by default.")] = None,
    masked: Annotated[
        bool, Field(description="Write [secret:NAME] for each secret, if the secrets key is lost.")
    ] = False,
) -> Restored:
    """Restore a backup, with its run history if Turnout lacks that. Nothing is overwritten."""
    base = _base_folder(ctx)
    target = (base / Path(folder).expanduser()).resolve()
    return restore.restore(ctx.home, workflow, target, source=source, backup=backup, base=base, masked=masked)


def _base_folder(ctx: Context) -> Path:
    """Where relative paths start. A caller who is confined to one folder is refused, since backups can be anywhere."""
    if ctx.root:
        raise Refusal(
            ErrorCode.OUTSIDE_ROOT, "Backups are listed and restored with the command: turnout restore --help"
        )
    return Path.cwd()
