"""The system prompt of an agent step."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from textwrap import indent

from turnout.agents.prompts import prompt, schema_request
from turnout.agents.tools import Tool
from turnout.engine.context import StepContext
from turnout.engine.data.notes import Notes
from turnout.engine.environment.inputs import resolve
from turnout.engine.environment.skills import skill_folder
from turnout.engine.environment.workspace import Workspace
from turnout.engine.executors import orchestration
from turnout.workflow.evaluation import SCORE_FILE, TARGET_RUN_PATH
from turnout.workflow.skills import SKILL_FILE, skill_description
from turnout.workflow.steps import OrchestratorStep, Step, Switch


def instructions(workspace: Workspace, tools: Sequence[Tool], briefing: str) -> str:
    """The whole system prompt: Turnout's own rules, the step's access and skills, and then the `briefing`.

    The briefing's inputs are shown with relative paths, which cost a model fewer tokens to repeat.
    """
    ctx, shown = workspace.ctx, _relative_paths(workspace.ctx)
    sections = [skills(ctx, shown), briefing.replace(_inputs(ctx), _inputs(ctx, shown), 1)]
    return prompt(
        "step",
        servers=_server_instructions(tools),
        folder=ctx.folder,
        access=workspace.policy.describe(shown),
        sections="\n\n".join(filter(None, sections)),
    )


def skills(ctx: StepContext[Step], shown: Callable[[Path], str] = str) -> str:
    """The section that lists the step's skills, each with the file to read when it is needed."""
    run = ctx.run
    lines = [
        f"- {name} ({shown(skill_folder(run, name) / SKILL_FILE)}): {skill_description(run.workflow.snapshot, name)}"
        for name in ctx.config.selected_skills
    ]
    return prompt("skills", skills="\n".join(lines)) if lines else ""


def _relative_paths(ctx: StepContext[Step]) -> Callable[[Path], str]:
    """How to show a path from the output folder. If runs/ is a link, ".." does not lead back to the workflow."""
    root = ctx.run.workflow.folder if ctx.folder.resolve() == ctx.folder else ctx.run.folder
    return lambda path: os.path.relpath(path, ctx.folder) if path.is_relative_to(root) else str(path)


def briefing(ctx: StepContext[Step]) -> str:
    """The sections that come from the workflow. This reads its notes, so call it from a thread.

    Recorded cases hold this text, so a change to its wording makes them inconclusive. New text goes in `instructions`.
    """
    step, config, notes = ctx.step, ctx.config, Notes(ctx.run)
    sections = {
        "The workflow's objective": ctx.run.workflow.soul,
        "Learnings from earlier runs": notes.learnings() if config.learnings_access == "read" else "",
        "Knowledge base": notes.index() if config.knowledgebase_access == "read" else "",
        **_contract(ctx),
        "Secrets": _secrets(ctx),
        "Sub-agents": orchestration.routes_section(step) if isinstance(step, OrchestratorStep) else "",
    }
    return _joined(sections)


def briefing_without_tools(ctx: StepContext[Step], learnings: str) -> str:
    """The sections for a typed answer from a model that has no tools, and so no use for paths or a list of files."""
    sections = {
        "The workflow's objective": ctx.run.workflow.soul,
        "Learnings from earlier runs": learnings,
        "Choosing a route": _route_guide(ctx),
        "Checks that your work must pass": _checks(ctx.step),
    }
    return _joined(sections)


def script_contract(ctx: StepContext[Step]) -> str:
    """What a script is meant to do, for the agent that repairs it."""
    return _joined({"The script's job": ctx.step.description or "", **_contract(ctx)})


def _contract(ctx: StepContext[Step]) -> dict[str, str]:
    step, schema = ctx.step, ctx.step.output_format
    if schema and ctx.run.workflow.is_agent(step):
        outputs = {"Your answer": f"Your final reply is saved as {step.outputs[0]}. {schema_request(schema)}"}
    else:
        shape = f", with the JSON Schema {json.dumps(schema)}" if schema else ""
        outputs = {"Files that you must write": "\n".join(f"- {name}{shape}" for name in step.outputs)}
    return {
        "Inputs": _inputs(ctx),
        **outputs,
        "Choosing a route": _route_guide(ctx),
        "Scoring": _score_guide(ctx),
        "Checks that your work must pass": _checks(step),
    }


def _checks(step: Step) -> str:
    return step.validation_schema.model_dump_json(exclude_defaults=True) if step.validation_schema else ""


def _server_instructions(tools: Sequence[Tool]) -> str:
    """What each MCP server says about its tools. It is quoted as material, since the server is a third party."""
    names: dict[str, list[str]] = {}
    for tool in (tool for tool in tools if tool.server_instructions):
        names.setdefault(tool.server_instructions, []).append(tool.name)
    return "".join(
        f"## About {', '.join(tools[:3])}{' and others' * (len(tools) > 3)}\n\n"
        f"Their server describes how to use them:\n{indent(text, '> ')}\n\n"
        for text, tools in names.items()
    )


def _joined(sections: dict[str, str]) -> str:
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)


def _inputs(ctx: StepContext[Step], shown: Callable[[Path], str] = str) -> str:
    inputs = ((name, resolve(ctx.run, name)) for name in ctx.step.context_dependencies)
    return "\n".join(
        f"- {name}: {shown(found.path) if found else 'not produced in this run'}" for name, found in inputs
    )


def _route_guide(ctx: StepContext[Step]) -> str:
    """A classifier is told the routes of each switch that reads its output, so its description need not repeat them."""
    names = {spelling: name for name in ctx.step.outputs for spelling in (name, f"{ctx.step.id}/{name}")}
    lines = []
    for switch in (step for step in ctx.run.workflow.plan.steps if names and isinstance(step, Switch)):
        if name := next((names[source] for source in switch.selection_files if source in names), None):
            how = (
                'Set "select_route"' if ctx.step.output_format else f'Write {name} as {{"select_route": "<route id>"}},'
            )
            lines.append(f"{how} to answer: {switch.question}")
            lines += (f"- {json.dumps(route.route_id)}: {route.condition or route.label}" for route in switch.routes)
    return "\n".join(lines)


def _score_guide(ctx: StepContext[Step]) -> str:
    if target := ctx.variables.get(TARGET_RUN_PATH):
        shape = '{"score": <number>, "max_score": <number>, "reasoning": "<text>"}'
        return f"You are judging a finished run, whose steps' outputs are in {target}. Write {SCORE_FILE} as {shape}."
    return ""


def _secrets(ctx: StepContext[Step]) -> str:
    values = (f"- Shell commands have $SECRET_{name}." for name in ctx.config.selected_secrets)
    files = (f"- Shell commands have a file at $SECRET_FILE_{name}." for name in ctx.config.secret_files)
    return "\n".join([*values, *files])
