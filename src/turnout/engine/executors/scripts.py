"""The executor for a `regular` step that has a script."""

import re
import signal
from dataclasses import replace
from functools import partial

from turnout.engine.context import StepContext
from turnout.engine.environment.inputs import resolve
from turnout.engine.environment.output import BoundedOutput
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors import step_code
from turnout.engine.executors.cut_off import after_cut_off
from turnout.engine.executors.delegation import SubAgents
from turnout.engine.executors.retries import has_attempts_left
from turnout.engine.executors.tracebacks import details_of
from turnout.engine.gates.checking import pass_final_gate
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, quoted
from turnout.journal.events import ScriptExited, ScriptFailed, ScriptPrinted, ScriptStarted
from turnout.workflow.checks.inputs import PAYLOAD_FILE
from turnout.workflow.snapshot import LEARNINGS
from turnout.workflow.steps import RegularStep

LOGGED_HEAD = 1_000_000
LOGGED_TAIL = 100_000
SHOWN_LINES = 12
REPAIRABLE = frozenset({ErrorCode.SCRIPT_FAILED, ErrorCode.GATE_FAILED, ErrorCode.TIMEOUT})
_EMPTY_PATH_ERROR = re.compile(r"\[Errno \d+\] [^\n]*: '\.?'\s*$")
"""How `open("")` fails, and `Path("").read_text()`, which opens the current folder."""


async def run_script(ctx: StepContext[RegularStep], sub_agents: SubAgents) -> None:
    """Run a step's script and its gate, and have the script repaired if it fails and may be."""
    # A failure that another attempt may cure is no reason to rewrite the script.
    if not (ctx.config.repair and ctx.runtime.repairs_scripts) or has_attempts_left(ctx):
        return await _attempt(ctx, sub_agents)
    if not ctx.visit.fault:
        try:
            await _attempt(ctx, sub_agents)
        except Failure as error:
            if error.code not in REPAIRABLE:
                raise
            failed = ScriptFailed(visit=ctx.visit.number, code=error.code, message=error.message)
            failed.details = error.details.stored()
            ctx.journal.record(failed)
    if ctx.visit.fault or any(step_code.earlier_rewrites(ctx)):
        from turnout.engine.executors.repair import Repair

        if ctx.visit.fault:
            raise await Repair(ctx).rewrite(ctx.visit.fault)
        await Repair(ctx).keep()
    return None


async def _attempt(ctx: StepContext[RegularStep], sub_agents: SubAgents) -> None:
    visit = ctx.visit
    if visit.script_started and visit.exit_code is None:
        # Unlike the script, its sub-agents can go on from where they were. Its next try is given their results.
        sub_agents.resume()
        await sub_agents.results(visit.children)
        raise after_cut_off(ctx, "script")
    async with Workspace.open(ctx) as workspace:
        if visit.exit_code is None:
            await _execute(ctx, workspace, sub_agents)
        if visit.exit_code:
            hint = workspace.hint(visit.output) or _empty_argument_hint(ctx)
            details = replace(details_of(visit.output, f"{ctx.run.workflow.folder}/"), hint=hint.strip())
            raise Failure(ErrorCode.SCRIPT_FAILED, _explain_exit(visit.exit_code, visit.output) + hint, details)
        await pass_final_gate(workspace)


async def _execute(ctx: StepContext[RegularStep], workspace: Workspace, sub_agents: SubAgents) -> None:
    journal, number = ctx.journal, ctx.visit.number
    version = step_code.version_to_run(ctx)
    rewritten_in = version.visit if version else None
    script = step_code.script_at(ctx, rewritten_in)
    step_code.lay_out(step_code.code_of(ctx, version), script.parent)
    python = await workspace.python(script.read_text("utf-8", "replace"))
    inputs = [resolve(ctx.run, name) for name in ctx.step.context_dependencies]
    argv = [str(python.executable), str(script), *(str(found.path) if found else "" for found in inputs)]
    # Tracebacks are to name the file that a person would mend, and not this run's copy of it.
    copy, saved = f'File "{script.parent}/', f'File "{ctx.run.workflow.folder / LEARNINGS / ctx.step.id}/'

    def log(text: str) -> None:
        journal.record(ScriptPrinted(visit=number, text=text if version else text.replace(copy, saved)))

    output = BoundedOutput(log, head=LOGGED_HEAD, tail=LOGGED_TAIL)
    journal.record(ScriptStarted(visit=number, version=rewritten_in))
    try:
        async with ctx.runtime.script_http(ctx) as http:
            run = partial(workspace.run, argv, python, output.write, http)
            if sub_agents.routes or ctx.config.servers or ctx.config.may_notify:
                from turnout.engine.executors.script_calls import ScriptCalls

                _, policy = await workspace.process_settings(python)
                exit_code = await ScriptCalls(sub_agents, policy).serve(run)
            else:
                exit_code = await run()
    except TimeoutError:
        message = f"The script was stopped after {ctx.config.timeout_seconds:g} seconds. Raise its timeout_seconds."
        raise Failure(ErrorCode.TIMEOUT, message) from None
    finally:
        output.close()
    journal.record(ScriptExited(visit=number, exit_code=exit_code))
    await journal.commit()


def _empty_argument_hint(ctx: StepContext[RegularStep]) -> str:
    """Name the dependencies that this run lacks, if the script failed on opening an empty path."""
    if not _EMPTY_PATH_ERROR.search(ctx.visit.output[-200:]):
        return ""
    if not (absent := [name for name in ctx.step.context_dependencies if not resolve(ctx.run, name)]):
        return ""
    remedy = f" To give the run a payload, add: --file {PAYLOAD_FILE}=PATH" if PAYLOAD_FILE in absent else ""
    return f"\nThis run has no {quoted(absent)}, so the script was given an empty argument instead.{remedy}"


def _explain_exit(exit_code: int, output: str) -> str:
    how = f"exited with status {exit_code}" if exit_code > 0 else f"was ended ({signal.strsignal(-exit_code)})"
    last = "\n".join(output.strip().splitlines()[-SHOWN_LINES:])
    return f"The script {how}" + (f":\n{last}" if last else ".")
