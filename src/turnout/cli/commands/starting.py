"""The commands for getting started: `tour`, `demo`, `new` and `doctor`."""

import os
import shlex
import shutil
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from turnout import templates
from turnout.cli.options import AnyWorkflowArg, Json
from turnout.cli.terminal import plain, print_json, say, styled

commands = typer.Typer()

MARKS = {"ok": "✓", "warning": "!", "error": "✗"}


@commands.command()
def tour() -> None:
    """See a batch, an approval and a test at work. It needs no model or key."""
    from tempfile import TemporaryDirectory

    from turnout.cli.tour import WORKFLOW, StageFailed, Tour

    say("This tour runs real commands in a temporary folder, which it removes afterwards.")
    try:
        with TemporaryDirectory(prefix="turnout-tour-") as folder:
            Tour(Path(folder)).run()
    except StageFailed as failure:
        say(f"\nThe tour stopped. {failure} To see what this machine lacks, run: turnout doctor", "error", err=True)
        raise typer.Exit(1) from None
    say("\nEvery stage did what it said.", "ok")
    _print_next_steps(
        {
            **_path_step(),
            f"turnout new {WORKFLOW} --template {WORKFLOW}": "get your own copy of this workflow",
            f"turnout run {WORKFLOW}": "run it, and answer its question yourself",
            "turnout serve .": "see the run in the console",
        }
    )


@commands.command()
def demo(as_json: Json = False) -> None:
    """Audit the current folder, with no model or key."""
    from turnout.cli.outcome import report_and_exit, watch
    from turnout.operations.runs.demo import REPORT, run_demo
    from turnout.store.home import TEMPORAL_VARIABLE

    os.environ.pop(TEMPORAL_VARIABLE, None)  # no worker could see the folder
    run = watch(run_demo, as_json)
    if as_json or run.status != "completed":
        report_and_exit([run], as_json)
    report = Path(run.folder, REPORT)
    say()
    for line in report.read_text("utf-8").splitlines():
        say(line, bold=line.startswith("#"))
    say(f"\nPath: {' → '.join(visit.step_id for visit in run.steps)}")
    say(f"Report: {report}")
    _print_next_steps(
        {
            f"turnout logs {run.run_id}": "see what each step did",
            f"turnout graph {run.workflow}": "see the routes that were not taken",
            "turnout new hello": "start a workflow of your own",
        }
    )


@commands.command()
def new(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder to create.")],
    template: Annotated[
        str,
        typer.Option(metavar="NAME", help=f"One of: {', '.join(templates.names())}.", autocompletion=templates.names),
    ] = templates.DEFAULT,
    as_json: Json = False,
) -> None:
    """Start a workflow from a template."""
    from turnout.cli.session import call_sync
    from turnout.operations.authoring.workflows import create_workflow

    created = call_sync(create_workflow, workflow=folder, template=template, reason="Start a workflow")
    if as_json:
        return print_json(created)
    say(f"Created {created.folder}. Its steps are in planning/plan.json.", "ok")
    name = shlex.quote(folder)
    return _print_next_steps(
        {
            f"turnout graph {name}": "see its routes",
            f"turnout doctor {name}": "see whether it lacks anything",
            " ".join([f"turnout run {name}", *templates.FIRST_RUN_OPTIONS.get(template, [])]): "run it",
        }
    )


@commands.command()
def doctor(
    workflow: AnyWorkflowArg = None,
    live: Annotated[
        bool, typer.Option("--live", help="Also send each model one tiny request, which is billed.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Report what is configured and what is missing."""
    from turnout.cli.session import submit
    from turnout.operations.admin.doctor import probe_models, run_doctor

    result = submit(run_doctor, workflow=workflow)
    if live:
        result.checks += submit(probe_models, workflow=workflow).checks
    if as_json:
        print_json(result)
    else:
        for check in result.checks:
            message = indent(plain(check.message), " " * 12).lstrip()
            typer.echo(f"{styled(MARKS[check.status], check.status)} {check.name:<10}{message}")
    raise typer.Exit(2 if any(check.status == "error" for check in result.checks) else 0)


def _path_step() -> dict[str, str]:
    """After `make demo` the command exists only in a virtual environment that nobody has activated."""
    import sysconfig

    if shutil.which("turnout"):
        return {}
    return {f"export PATH={shlex.quote(sysconfig.get_path('scripts'))}:$PATH": "let this shell find turnout"}


def _print_next_steps(purposes: dict[str, str]) -> None:
    say("\nNext:", bold=True)
    width = max(map(len, purposes))
    for command, purpose in purposes.items():
        typer.echo(f"  {plain(command):<{width}}  {styled(f'# {purpose}', dim=True)}")
