"""The commands that replay recorded runs as tests."""

from typing import Annotated

import typer

from turnout.cli.options import Json, WorkflowArg
from turnout.cli.terminal import print_json, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

LOOKS_LIKE = {"passed": "completed", "failed": "failed", "inconclusive": "waiting"}

commands = typer.Typer()


@commands.command("test")
def replay_cases(
    workflow: WorkflowArg,
    run_id: Annotated[str | None, typer.Option("--record", metavar="RUN", help="Save this run as a case.")] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What to call that case.")] = None,
    allow_inconclusive: Annotated[
        bool, typer.Option("--allow-inconclusive", help="Exit with 0 unless a case fails.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Replay recorded runs on the current plan, offline and with no effects."""
    from turnout.cli.session import submit
    from turnout.operations.authoring.testing import record_case, test_workflow

    if run_id:
        saved = submit(record_case, workflow=workflow, run_id=run_id, name=name)
        return print_json(saved) if as_json else say(f"Saved {saved.folder}. Replay it with: turnout test {workflow}")
    if name:
        raise Refusal(ErrorCode.USAGE, "--name names a new case, so it needs --record RUN.")
    report = submit(test_workflow, workflow=workflow)
    failed = any(case.status == "failed" for case in report.cases)
    if as_json:
        print_json(report)
    else:
        for case in report.cases:
            say(f"{case.status:<13}{case.name}", LOOKS_LIKE[case.status])
            for reason in case.reasons:
                say(f"  {reason}")
        if failed:
            say('Name what differs on every run, such as a time, under "volatile" in the case\'s case.json.', dim=True)
        if not report.cases:
            say(f"There are no cases. Save a run as one with: turnout test {workflow} --record RUN")
        if routes := report.uncovered_routes:
            say(f"No case takes: {', '.join(f'{each.step_id}={each.route_id}' for each in routes)}", dim=True)
    proved = bool(report.cases) and all(case.status == "passed" for case in report.cases)
    raise typer.Exit(int(failed or not (proved or allow_inconclusive)))
