"""Edits to the schedules of workflow.json."""

from typing import Annotated, Any

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.authoring.editing import edit
from turnout.operations.authoring.fields import changes_to, fields_of
from turnout.operations.context import Context
from turnout.operations.registry import find, open_to_operators
from turnout.operations.runs.approval_guards import refuse_schedule
from turnout.scheduling.firing import find_schedule
from turnout.workflow.edits.documents import Object, assign, list_in, objects
from turnout.workflow.edits.draft import Draft
from turnout.workflow.schedules import Schedule


@edit
def create_schedule(draft: Draft, **fields: Annotated[Any, fields_of(Schedule)]) -> None:
    """Add a schedule. It fires while `turnout serve` runs, from its next due time on."""
    if fields["id"].casefold() in map(str.casefold, _schedules(draft)):
        raise Refusal(
            ErrorCode.DUPLICATE_ID, f'There is already a schedule "{fields["id"]}". Update it, or choose another id.'
        )
    list_in(draft.manifest, "schedules").append(
        {name: fields[name] for name in Schedule.model_fields if fields.get(name) is not None}
    )


def _only_pauses(ctx: Context, arguments: dict[str, Any]) -> bool:
    """Whether the call only pauses a schedule or lets it run again. Whoever does the latter starts its runs."""
    if arguments.keys() & Schedule.model_fields.keys() != {"id", "enabled"}:
        return False
    arguments = find("update_schedule").checked(arguments)
    if arguments["enabled"] is not False:
        workflow = ctx.workflow(arguments["workflow"])
        schedules = {schedule.id: schedule for schedule in workflow.manifest.schedules}
        refuse_schedule(ctx, workflow, find_schedule(schedules, arguments["id"]))
    return True


@open_to_operators(_only_pauses)
@edit
def update_schedule(draft: Draft, id: str, **changes: Annotated[Any, changes_to(Schedule, without=["id"])]) -> None:
    """Change a schedule. Each field given is replaced whole, null restores its default, and enabled=false pauses."""
    assign(find_schedule(_schedules(draft), id), changes)


@edit
def delete_schedule(draft: Draft, id: str) -> None:
    """Remove a schedule. Its history stays, and runs that it has already started go on."""
    list_in(draft.manifest, "schedules").remove(find_schedule(_schedules(draft), id))


def _schedules(draft: Draft) -> dict[str, Object]:
    return {str(schedule.get("id")): schedule for schedule in objects(draft.manifest.get("schedules"))}
