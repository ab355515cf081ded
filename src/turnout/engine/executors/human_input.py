"""Taking a decision or a value from a person: in advance, or by asking and waiting."""

from dataclasses import dataclass

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import resolve
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.events import InputUsed, VariableSet
from turnout.journal.questions import ask, interpret, spellings
from turnout.workflow.parsing import text_of
from turnout.workflow.steps import BranchStep, HumanInputStep

STEP_QUESTION = "step"
MAX_READ = 2**20
MAX_SHOWN = 20_000

Asker = BranchStep | HumanInputStep


@dataclass(frozen=True)
class Response:
    value: str | None
    """None if time ran out."""
    note: str | None = None


def run_human_input(ctx: StepContext[HumanInputStep]) -> str | None:
    """The step that the answer jumps to, if it has one."""
    step, response = ctx.step, await_response(ctx)
    if response is None:
        raise Failure(
            ErrorCode.NO_ANSWER,
            f"Nobody is there to answer. Give the answer in human_inputs (--input {step.id}=TEXT), or run it attended.",
        )
    if response.value is None:
        raise timed_out(step)
    if step.variable_name:
        ctx.journal.record(VariableSet(visit=ctx.visit.number, name=step.variable_name, value=response.value))
    ctx.write_outputs(as_output(ctx, response))
    return step.jumps.get(response.value)


def await_response(ctx: StepContext[Asker]) -> Response | None:
    """None if nobody has answered in advance and nobody is there to ask."""
    step, state = ctx.step, ctx.run.state
    if step.id in state.created.human_inputs and state.used_inputs.get(step.id, ctx.visit) is ctx.visit:
        ctx.journal.record(InputUsed(visit=ctx.visit.number))
        return Response(state.created.human_inputs[step.id])
    if not state.created.attended:
        return None
    options, accepts = _choices(step)
    closed = ask(
        ctx.journal,
        ctx.visit,
        STEP_QUESTION,
        ctx.fill(step.question),
        options=options,
        accepts=accepts,
        context={name: _preview(ctx, name) for name in step.context_dependencies},
        timeout_minutes=step.timeout_minutes,
    )
    return Response(closed.answer, closed.note)


def meaning_of(step: Asker, answer: str) -> str:
    options, accepts = _choices(step)
    return interpret(answer, accepts, options, step.id)


def as_output(ctx: StepContext[Asker], response: Response) -> dict[str, object]:
    note = {"note": response.note} if response.note else {}
    return {"question": ctx.fill(ctx.step.question), "response": response.value, **note}


def timed_out(step: Asker) -> Failure:
    remedy = "Raise timeout_minutes" + (", or set timeout_route_id." if isinstance(step, BranchStep) else ".")
    return Failure(ErrorCode.TIMEOUT, f"Nobody answered within {step.timeout_minutes:g} minutes. {remedy}")


def _choices(step: Asker) -> tuple[list[str], dict[str, str] | None]:
    if isinstance(step, BranchStep):
        labels = [route.label for route in step.routes]
        targets = [route.next_step_id for route in step.routes]
        return labels, spellings([route.route_id for route in step.routes], labels, targets)
    options = list(step.jumps)
    aliases = [["y", "n"], ["true", "false"]] if step.response_type == "yesno" else []
    return options, spellings(options, *aliases) if options else None


def _preview(ctx: StepContext[Asker], name: str) -> str:
    if (found := resolve(ctx.run, name)) is None:
        return "[This run has not produced it.]"
    try:
        text = ctx.journal.mask(text_of(found.read(MAX_READ), "replace"))
    except (OSError, Failure) as error:
        return f"[It cannot be shown: {error}]"
    if "\0" in text:
        return f"[It is not text. See {found.path}]"
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}\n[The rest is in {found.path}]"
