"""Taking a decision or a value from a person: in advance, or by asking and waiting."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from turnout.engine.context import Retry, StepContext
from turnout.engine.executors.question_files import MAX_PREVIEW, approve_files, keep_files, output_editable_files
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, quoted
from turnout.journal.events import AskedField, FilesApproved, InputUsed, KeptFile, QuestionAsked, VariableSet
from turnout.journal.questions import Waiting, answer_to, interpret, new_question_id, spellings
from turnout.journal.state import QuestionState
from turnout.workflow.form import FieldValue, FormField
from turnout.workflow.response_readers import routes_without_fields
from turnout.workflow.steps import Asker, BranchStep, HumanInputStep

STEP_QUESTION = "step"


@dataclass(frozen=True)
class Response:
    """How a step that asks a person was decided, whether by one or not."""

    value: str | None
    """None if time ran out."""
    note: str | None = None
    fields: dict[str, FieldValue | None] = field(default_factory=dict)
    answered_by: str | None = None
    answered_at: float | None = None


async def run_human_input(ctx: StepContext[HumanInputStep]) -> str | None:
    """The step that the answer jumps to, if it has one."""
    step, response = ctx.step, await await_response(ctx)
    if response is None:
        raise Failure(
            ErrorCode.NO_ANSWER,
            f"The run is unattended, so nobody can answer. Give the answer in human_inputs (--input {step.id}=TEXT), "
            "or let the run ask: leave out --unattended, or set wait_for_human on its schedule or webhook.",
        )
    if response.value is None:
        raise timed_out(step)
    if step.variable_name:
        ctx.journal.record(VariableSet(visit=ctx.visit.number, name=step.variable_name, value=response.value))
    await write_response(ctx, response)
    return step.jumps.get(response.value)


async def await_response(ctx: StepContext[Asker]) -> Response | None:
    """None if nobody has answered in advance and nobody is there to ask."""
    step, state, visit = ctx.step, ctx.run.state, ctx.visit
    if step.id in state.created.human_inputs and state.used_inputs.get(step.id, visit) is visit:
        ctx.journal.record(InputUsed(visit=visit.number))
        return response_in_advance(ctx, state.created.human_inputs[step.id])
    if not state.created.attended:
        return None
    if STEP_QUESTION not in visit.questions:
        ctx.journal.record(await _new_question(ctx))
        raise Waiting
    question = visit.questions[STEP_QUESTION]
    closed, asked = answer_to(ctx.journal, question), question.asked
    if asked.context and not visit.approval_events:
        files = asked.files or await _files_kept_late(ctx, asked)
        copies = await asyncio.to_thread(approve_files, ctx, asked.id, files, closed.files or {})
        ctx.journal.record(FilesApproved(visit=visit.number, copies=copies))
    return response_to(question)


def response_to(question: QuestionState) -> Response:
    """The response that a closed question stands for."""
    closed = question.closed
    assert closed
    if closed.answer is None:
        return Response(None, fields={each["name"]: each["default"] for each in question.asked.fields or ()})
    return Response(closed.answer, closed.note, closed.fields or {}, closed.actor, question.closed_at)


def response_in_advance(ctx: StepContext[Asker], value: str) -> Response:
    """An answer that was given when the run was started. It has no values for fields, so they take their defaults."""
    step, fields = ctx.step, default_fields(ctx)
    missing = [each.name for each in step.fields if each.required and fields[each.name] is None]
    if missing and not any(route.route_id == value for route in routes_without_fields(ctx.run.workflow, step)):
        raise Failure(
            ErrorCode.NO_ANSWER,
            f"The answer that was given in advance has no value for {quoted(missing)}. Let the run ask a person, or "
            "give each of these fields a default.",
        )
    state = ctx.run.state
    return Response(value, fields=fields, answered_by=state.created.actor, answered_at=state.created_at)


def default_fields(ctx: StepContext[Asker]) -> dict[str, FieldValue | None]:
    return {each.name: _default_of(ctx, each) for each in ctx.step.fields}


async def write_response(ctx: StepContext[Asker], response: Response) -> None:
    """Write the step's outputs: the response, and each editable file as it was approved."""
    content = ctx.runtime.response(ctx, response_content(ctx.step, ctx.fill(ctx.step.question), response))
    ctx.write_outputs(content)
    if ctx.step.editable:
        await asyncio.to_thread(output_editable_files, ctx)


def response_content(step: Asker, question: str, response: Response) -> dict[str, object]:
    """What response.json holds."""
    at = response.answered_at
    return {
        **({"select_route": response.value} if isinstance(step, BranchStep) else {}),
        "question": question,
        "response": response.value,
        **({"note": response.note} if response.note else {}),
        "fields": response.fields,
        "answered_by": response.answered_by,
        "answered_at": datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds") if at else None,
    }


def meaning_of(step: Asker, answer: str) -> str:
    options, accepts = _choices(step)
    return interpret(answer, accepts, options, step.id)


def timed_out(step: Asker) -> Failure:
    remedy = "Raise timeout_minutes" + (", or set timeout_route_id." if isinstance(step, BranchStep) else ".")
    return Failure(ErrorCode.TIMEOUT, f"Nobody answered within {step.timeout_minutes:g} minutes. {remedy}")


async def _new_question(ctx: StepContext[Asker]) -> QuestionAsked:
    step = ctx.step
    options, accepts = _choices(step)
    asked = QuestionAsked(
        visit=ctx.visit.number,
        id=new_question_id(),
        key=STEP_QUESTION,
        question=ctx.fill(step.question),
        options=options,
        accepts=accepts,
        approvers=step.approvers or None,
    )
    if step.fields:
        optional_for = [route.label for route in routes_without_fields(ctx.run.workflow, step)]
        asked.fields = [_asked_field(ctx, each, optional_for) for each in step.fields]
    if step.context_dependencies:
        asked.files, asked.context = await asyncio.to_thread(keep_files, ctx, asked.id)
    asked.deadline = time.time() + step.timeout_minutes * 60 if step.timeout_minutes else None
    return asked


async def _files_kept_late(ctx: StepContext[Asker], asked: QuestionAsked) -> list[KeptFile]:
    """A question that 0.1.0 stored has only previews. If a text has changed since, the person is asked again."""
    files, previews = await asyncio.to_thread(keep_files, ctx, asked.id)
    texts = (file["name"] for file in files if file["kind"] == "text")
    if any(previews[name][:MAX_PREVIEW] != asked.context.get(name, "")[:MAX_PREVIEW] for name in texts):
        raise Retry
    return files


def _asked_field(ctx: StepContext[Asker], each: FormField, optional_for: list[str]) -> AskedField:
    return AskedField(
        name=each.name,
        label=each.label or each.name,
        type=each.type,
        choices=each.choices,
        required=each.required,
        default=_default_of(ctx, each),
        optional_for=optional_for if each.required else [],
    )


def _default_of(ctx: StepContext[Asker], each: FormField) -> FieldValue | None:
    """A default that was filled from data may not fit the field's type. The person then has to give the value."""
    with suppress(ValueError):
        if text := ctx.fill(each.default or "").strip():
            return each.read_default(ctx.journal.mask(text))
    return None


def _choices(step: Asker) -> tuple[list[str], dict[str, str] | None]:
    if isinstance(step, BranchStep):
        labels = [route.label for route in step.routes]
        targets = [route.next_step_id for route in step.routes]
        return labels, spellings([route.route_id for route in step.routes], labels, targets)
    options = list(step.jumps)
    aliases = [["y", "n"], ["true", "false"]] if step.response_type == "yesno" else []
    return options, spellings(options, *aliases) if options else None
