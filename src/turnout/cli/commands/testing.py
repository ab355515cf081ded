"""The command that records runs as cases, and replays them as tests."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import Json
from turnout.cli.terminal import print_json, say
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal

if TYPE_CHECKING:
    from turnout.operations.authoring.testing import TestedWorkflow

STYLES = {"passed": "completed", "failed": "failed", "inconclusive": "waiting"}
MAX_VOLATILE_SHOWN = 10

commands = typer.Typer()


@commands.command("test")
def replay_cases(
    workflow: Annotated[
        str, typer.Argument(metavar="WORKFLOW", help="A workflow's folder or id, or a folder of workflows.")
    ],
    run_id: Annotated[str | None, typer.Option("--record", metavar="RUN", help="Save this run as a case.")] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What to call that case.")] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Make real, billed model calls for agents whose prompt or model changed.")
    ] = False,
    update: Annotated[
        bool, typer.Option("--update", help="Like --live, and save a new recording of each such case that passes.")
    ] = False,
    allow_inconclusive: Annotated[
        bool, typer.Option("--allow-inconclusive", help="Exit with 0 unless a case fails.")
    ] = False,
    junit: Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    """Replay recorded runs on the current plan, with no effects."""
    if run_id and (live or update or junit):
        raise Refusal(ErrorCode.USAGE, "--record only saves a case. Use --live, --update or --junit without it.")
    if run_id:
        return _record(workflow, run_id, name, as_json)
    if name:
        raise Refusal(ErrorCode.USAGE, "--name names a new case, so it needs --record RUN.")
    tested = _test(workflow, live, update, as_json)
    if junit:
        from turnout.cli.junit import junit_xml

        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(junit_xml(tested, allow_inconclusive=allow_inconclusive))
    statuses = {case.status for each in tested for case in each.cases}
    failed = "failed" in statuses or any(each.error for each in tested)
    raise typer.Exit(int(failed or not (statuses == {"passed"} or allow_inconclusive)))


def _record(workflow: str, run_id: str, name: str | None, as_json: bool) -> None:
    from turnout.cli.session import submit
    from turnout.operations.authoring.testing import record_case

    saved = submit(record_case, workflow=workflow, run_id=run_id, name=name)
    if as_json:
        return print_json(saved)
    say(f"Saved {saved.folder}. Replay it with: turnout test {workflow}")
    if saved.volatile:
        say("These differ by themselves from run to run, so they are not compared:")
        hidden = len(saved.volatile) - MAX_VOLATILE_SHOWN
        for line in saved.volatile[:MAX_VOLATILE_SHOWN] + [f"and {hidden} more, in case.json"] * (hidden > 0):
            say(f"  {line}")
    if saved.status != "passed":
        say(f"Even with no change to the workflow, its replay is {saved.status}:", STYLES[saved.status])
        for reason in saved.reasons:
            say(f"  {reason}")
    return None


def _test(target: str, live: bool, update: bool, as_json: bool) -> "list[TestedWorkflow]":
    """Test a workflow or a folder of them, and print the results."""
    from turnout.cli.session import submit
    from turnout.operations.authoring.testing import TestedWorkflow, test_folder, test_workflow
    from turnout.store.discovery import discover

    if (folder := Path(target).resolve()).is_dir() and discover(folder) not in ([], [folder]):
        report = submit(test_folder, folder=target, live=live, update=update)
        print_json(report) if as_json else _print_folder(report.workflows, folder=target)
        return report.workflows
    results = submit(test_workflow, workflow=target, live=live, update=update)
    tested = TestedWorkflow(results.cases, results.uncovered_routes, folder.name)
    print_json(results) if as_json else _print_workflow(tested, target)
    return [tested]


def _print_folder(workflows: "list[TestedWorkflow]", folder: str) -> None:
    for tested in workflows:
        say(tested.workflow, bold=True)
        _print_workflow(tested, str(Path(folder, tested.workflow)))
        say("")
    counts = Counter[str](case.status for tested in workflows for case in tested.cases)
    counts["did not load"] = sum(bool(tested.error) for tested in workflows)
    say(", ".join(f"{count} {status}" for status, count in counts.items() if count) or "No cases", bold=True)


def _print_workflow(tested: "TestedWorkflow", name: str) -> None:
    for case in tested.cases:
        note = " (live, updated)" if case.updated else " (live)" if case.live else ""
        say(f"{case.status:<13}{case.name}{note}", STYLES[case.status])
        for reason in case.reasons:
            say(f"  {reason}")
    if tested.error:
        say(tested.error, "error")
    elif not tested.cases:
        say(f"There are no cases. Save a run as one with: turnout test {name} --record RUN")
    if any(case.status == "inconclusive" and not case.live for case in tested.cases):
        say("If an agent's prompt or model has changed, --live tries it with real model turns.", dim=True)
    if routes := tested.uncovered_routes:
        say(f"No case takes: {', '.join(f'{each.step_id}={each.route_id}' for each in routes)}", dim=True)
