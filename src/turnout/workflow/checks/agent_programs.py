"""Findings about the settings that give a step a coding agent or a browser."""

from collections.abc import Iterator

from turnout.error_codes import ErrorCode
from turnout.errors import quoted, suggestion
from turnout.workflow.checks.finding import Finding, error
from turnout.workflow.coding_agents import PRESETS
from turnout.workflow.config import StepConfig
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import MANIFEST, STEP_CONFIG
from turnout.workflow.steps import OrchestratorStep, Step

_FOR_OWN_AGENT = ("execution_llm", "execution_max_turns", "model_settings", "web_search", "builtin_tools")


def unusable_programs(workflow: Workflow, step: Step, config: StepConfig) -> Iterator[Finding]:
    if config.browser_sessions and not config.browser:
        yield _unusable(step, 'has "browser_sessions" and no browser. Add "browser": true.', "no-browser")
    for setting in (name for name in ("coding_agent", "browser") if getattr(config, name)):
        if not workflow.is_agent(step):
            problem = f'has "{setting}", which only a step that an agent does can use. Remove it.'
            yield _unusable(step, problem, "no-agent", setting)
        elif not config.network:
            problem = f'has "{setting}", which needs the network, and "network": false. Remove one of them.'
            yield _unusable(step, problem, "no-network", setting)
    if config.coding_agent and workflow.is_agent(step):
        yield from _coding_agent_findings(workflow, step, config, config.coding_agent)


def _coding_agent_findings(workflow: Workflow, step: Step, config: StepConfig, name: str) -> Iterator[Finding]:
    declared = workflow.manifest.capabilities.coding_agents
    if not workflow.coding_agent(step.id):
        others = sorted({*PRESETS, *declared} - {name})
        problem = (
            f'has the coding_agent "{name}", which is not a preset and has no "command" under '
            f"capabilities.coding_agents in {MANIFEST}. {suggestion(name, others)}"
        )
        yield _unusable(step, problem, "unknown-coding-agent")
    if isinstance(step, OrchestratorStep):
        problem = 'is an orchestrator, which a coding agent cannot be. Give "coding_agent" to its sub-agents instead.'
        yield _unusable(step, problem, "orchestrator")
    if ignored := [key for key in _FOR_OWN_AGENT if getattr(config, key) != StepConfig.model_fields[key].default]:
        problem = (
            f"has {quoted(ignored)}, which a coding agent would ignore. Remove that, and use the agent's own settings, "
            f"under capabilities.coding_agents.{name} in {MANIFEST}."
        )
        yield _unusable(step, problem, "ignored", *ignored)


def _unusable(step: Step, problem: str, cause: str, *fields: str) -> Finding:
    return error(ErrorCode.UNUSABLE_SETTING, step.id, problem.strip(), STEP_CONFIG, cause=cause, fields=list(fields))
