"""`turnout pulse` and `turnout findings`."""

from textwrap import indent, shorten
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import Json, WorkflowArg
from turnout.cli.terminal import local_time, print_json, print_table, say

if TYPE_CHECKING:
    from turnout.operations.admin.pulse import PulseFinding

commands = typer.Typer()
findings = typer.Typer(help="See what Pulse has found, and decide on its fixes.")
commands.add_typer(findings, name="findings")

FindingArg = Annotated[str, typer.Argument(metavar="FINDING", help="A finding's id.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the finding's history.")]

MEANINGS = {
    "awaiting_approval": "A fix is ready, and is not applied until you run: turnout findings approve {id}",
    "awaiting_verification": "A fix is applied, and the next runs will test it. To undo: turnout findings revert {id}",
}
FIX_STATES = {
    "rejected": "rejected by the replays, and never applied",
    "awaiting_approval": "not applied: it waits for your approval",
    "applied": "applied, and no run has tried it yet",
    "verified": "applied, and a run has shown that it works",
    "reverted": "reverted",
    "turned_down": "turned down, and never applied",
    "not_applied": "not applied",
}


@commands.command()
def pulse(workflow: WorkflowArg, as_json: Json = False) -> None:
    """Have Pulse review a workflow's runs now. It applies the fixes that it can prove."""
    from turnout.cli.outcome import watch
    from turnout.operations.admin.pulse import trigger_pulse

    result = watch(trigger_pulse, as_json, workflow=workflow)
    if as_json:
        return print_json(result)
    counts = f"{_plural(len(result.reviewed_run_ids), 'run')} reviewed, {_plural(result.model_calls, 'model call')}"
    cost = f", ${result.usage.usd:.4f}" if result.usage.usd else ""
    say(f"Review {result.status}: {counts}{cost}.", "warning" if result.problems else "ok", bold=True)
    for line in (
        *result.problems,
        *result.notes,
        *(f"{name.title()} review: {said}" for name, said in result.results.items()),
    ):
        say(line)
    return _print_findings(result.findings)


@findings.command("list")
def list_(
    workflow: WorkflowArg,
    closed: Annotated[bool, typer.Option("--all", help="Include resolved and dismissed findings.")] = False,
    as_json: Json = False,
) -> None:
    """List a workflow's findings."""
    from turnout.cli.session import call_sync
    from turnout.operations.admin.pulse import get_pulse_state

    state = call_sync(get_pulse_state, workflow=workflow, include_closed=closed)
    if as_json:
        return print_json(state)
    _print_findings(state.findings)
    for running in state.passes:
        if wait := running.waiting_for:
            waiting = f"A pass has been waiting for {wait.model} since {local_time(wait.since)}."
            say(f"{waiting} To stop it: turnout cancel {running.pass_id}", "warning")
    if state.backlog:
        say(f"{_plural(state.backlog, 'run')} not reviewed yet. Review now with: turnout pulse {workflow}", dim=True)
    return None


@findings.command()
def show(finding_id: FindingArg, as_json: Json = False) -> None:
    """Show a finding's evidence, fix and history."""
    _change_finding("get_finding", as_json, finding_id=finding_id)


@findings.command()
def approve(finding_id: FindingArg, as_json: Json = False) -> None:
    """Apply the fix that waits for approval."""
    _change_finding("approve_fix", as_json, finding_id=finding_id)


@findings.command()
def dismiss(finding_id: FindingArg, reason: Reason = None, as_json: Json = False) -> None:
    """Close a finding. It reopens if it happens again."""
    _change_finding("dismiss_finding", as_json, finding_id=finding_id, reason=reason)


@findings.command()
def revert(finding_id: FindingArg, reason: Reason = None, as_json: Json = False) -> None:
    """Undo an applied fix."""
    _change_finding("revert_fix", as_json, finding_id=finding_id, reason=reason)


def _change_finding(operation: str, as_json: bool, **arguments: str | None) -> None:
    from turnout.cli.session import call

    finding = call(operation, {name: value for name, value in arguments.items() if value is not None})
    (print_json if as_json else _print_finding)(finding)


def _print_findings(found: "list[PulseFinding]") -> None:
    if not found:
        return say("No findings.")
    rows = [[each.id, each.status, each.step_id, each.occurrences, _one_line(each.summary)] for each in found]
    print_table(["Finding", "Status", "Step", "Times", "Summary"], rows)
    for each in (each for each in found if each.status in MEANINGS):
        say(f"{each.id}: {MEANINGS[each.status].format(id=each.id)}")
    for each in found:
        _print_question(each)
    return say("Details: turnout findings show FINDING", dim=True)


def _print_finding(finding: "PulseFinding") -> None:
    say(f"{finding.id} · {finding.check_id} · {finding.status}", bold=True)
    say(finding.summary)
    runs = (
        f"{each.child_run_id or each.run_id}{f' on route {each.route_id}' if each.route_id else ''}"
        for each in finding.evidence[-5:]
    )
    _print_section(f"Seen in {_plural(finding.occurrences, 'run')}", list(runs))
    if fix := finding.fix:
        say(f"\nFix ({FIX_STATES[fix.state]})", bold=True)
        say(fix.account)
        for line in fix.diff.splitlines():
            say(line, {"+": "ok", "-": "error"}.get(line[:1]))
        _print_section(f"Verdict when it was drafted: {fix.verdict}", fix.proof)
        _print_section("Outputs before and after", fix.outputs_diff.splitlines())
        _print_section("Runs whose result was wrong", fix.wrong_run_ids)
        _print_section("Why only a person may apply it", fix.held_because)
    _print_section("History", [f"{local_time(note.at)} {note.actor}: {note.text}" for note in finding.history])
    _print_question(finding)
    if meaning := MEANINGS.get(finding.status):
        say(f"\n{meaning.format(id=finding.id)}")


def _print_question(finding: "PulseFinding") -> None:
    if asked := finding.question:
        say(f'{finding.id}: The Fixer asks: {asked.text}\n  Answer with: turnout answer {asked.id} "..."', "warning")


def _print_section(heading: str, lines: list[str]) -> None:
    if lines:
        say(f"\n{heading}", bold=True)
        say(indent("\n".join(lines), "  "))


def _one_line(text: str) -> str:
    return shorten(text, 200, placeholder=" ...")


def _plural(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
