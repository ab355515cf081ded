"""What happens to a visit whose script or coding agent was cut off, and cannot go on from where it was."""

from turnout.engine.context import Retry, Skip, StepContext
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.journal.questions import ask
from turnout.workflow.steps import Step

CUT_OFF_QUESTION = "cut-off"


def after_cut_off(ctx: StepContext[Step], worker: str, reason: str = "") -> Exception:
    """The exception that ends the visit. Unless the step is idempotent a person decides, so this may raise Waiting."""
    if ctx.config.idempotent:
        return Retry()
    answer = ask(
        ctx.journal,
        ctx.visit,
        CUT_OFF_QUESTION,
        f'The {worker} of step "{ctx.step.id}" was cut off, and may have had some or all of its effects.{reason} '
        "Run it again, go on without it, or fail the run?",
        options=["retry", "skip", "fail"],
        context={"output so far": ctx.visit.output} if ctx.visit.output else {},
    ).answer
    if answer == "fail":
        return Failure(ErrorCode.CUT_OFF, f"The {worker} was cut off, and the answer was to fail the run.")
    return Retry() if answer == "retry" else Skip()
