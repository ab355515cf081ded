"""The operation that checks a workflow without running it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, closest
from turnout.journal.answerers import Answerers
from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.scheduling import webhooks
from turnout.store import users
from turnout.store.identity import pause_reason, register
from turnout.store.workflows import key_of, load_called
from turnout.workflow.calls import CallChecker
from turnout.workflow.checks import Finding, check
from turnout.workflow.checks.finding import warning
from turnout.workflow.definition import Workflow, load
from turnout.workflow.references import LoadError
from turnout.workflow.steps import Asker


@dataclass
class Findings:
    """The errors and warnings that a check found."""

    findings: list[Finding]

    @property
    def sound(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


@operation("read")
def check_workflow(ctx: Context, workflow: WorkflowName) -> Findings:
    """Find a workflow's mistakes without running it. Errors come first, each with its remedy."""
    folder = ctx.folder(workflow)
    try:
        return Findings(findings_of(ctx, load(folder)))
    except Refusal as refusal:
        return Findings(findings_of(ctx, refusal))


def findings_of(ctx: Context, outcome: Workflow | Refusal) -> list[Finding]:
    """Check a workflow, or turn the reason why it does not load into a finding."""
    if isinstance(outcome, Refusal):
        step_id = outcome.step_id if isinstance(outcome, LoadError) else None
        return [Finding(outcome.code, "error", step_id, outcome.message)]
    key = register(ctx.home.db, outcome)
    paused, findings = pause_reason(ctx.home.db, key, ctx.principal.sees), check_with_calls(ctx, outcome)
    for webhook in webhooks.listed(ctx.home.db, key):
        findings += webhooks.findings(ctx.home, outcome, webhook)
    return [*findings, Finding(ErrorCode.WORKFLOW_IS_COPY, "warning", None, paused)] if paused else findings


def check_with_calls(ctx: Context, workflow: Workflow) -> list[Finding]:
    """A workflow's own findings and those about the workflows that it calls, with errors first."""
    secrets = ctx.home.secrets.names()
    calls = CallChecker(partial(load_called, ctx.home.db), secrets).findings(workflow)
    return sorted(
        [*check(workflow, secrets=secrets), *calls, *_unfit_approvers(ctx, workflow)],
        key=lambda found: found.severity != "error",
    )


def _unfit_approvers(ctx: Context, workflow: Workflow) -> Iterator[Finding]:
    """Report each approver who could not answer. It is a warning, because an admin still can."""
    named = [(step.id, name) for step in workflow.plan.walk() if isinstance(step, Asker) for name in step.approvers]
    if not named:
        return
    known = {user.name: user for user in users.list_all(ctx.home.db)}
    answerers = Answerers(key_of(ctx.home.db, workflow.folder) or "")
    for step_id, name in named:
        if name not in known:
            meant = None if ctx.principal.is_confined else closest(name, known)
            remedy = f'Did you mean "{meant}"?' if meant else f"Add them with: turnout users add {name} --role approver"
            problem = f'has the approver "{name}", who is not a user. {remedy}'
            yield warning(ErrorCode.UNKNOWN_USER, step_id, problem, name=name)
        elif not answerers.include(known[name]):
            reason = "is only a viewer" if known[name].role == "viewer" else "is confined to other workflows"
            remedy = f"Change that with: turnout users update {name}"
            yield warning("unfit-approver", step_id, f'has the approver "{name}", who {reason}. {remedy}', name=name)
