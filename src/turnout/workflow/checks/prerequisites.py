"""Findings about what a step needs besides its inputs: a script, secrets, servers and variables."""

from collections.abc import Iterator

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.checks.agent_programs import unusable_programs
from turnout.workflow.checks.dataflow import Dataflow, facts_of
from turnout.workflow.checks.finding import ConditionalFinding, Finding, error, warning
from turnout.workflow.coding_agents import CodingAgent
from turnout.workflow.config import StepConfig
from turnout.workflow.definition import Workflow
from turnout.workflow.evaluation import TARGET_RUN_PATH
from turnout.workflow.graph import Graph
from turnout.workflow.items import Prevalidation, UserMessage
from turnout.workflow.manifest import McpServer
from turnout.workflow.skills import skill_description
from turnout.workflow.snapshot import EVALUATION_PLAN, MANIFEST, PLAN, STEP_CONFIG, VARIABLES, script_path
from turnout.workflow.steps import (
    Asker,
    ForEachStep,
    HumanInputStep,
    RegularStep,
    Step,
    Switch,
    WaitStep,
    WorkflowStep,
    WorkStep,
    items_of,
)
from turnout.workflow.variables import BUILT_IN, ITEM_KEY, PLACEHOLDER, names_in


def missing_prerequisites(workflow: Workflow, graph: Graph) -> Iterator[ConditionalFinding]:
    """Report missing scripts, secrets, servers, skills and variables, and settings that cannot work together."""
    for step in workflow.steps.values():
        if finding := _missing_script(workflow, step):
            yield ConditionalFinding(finding, blocks_steps=[step.id])
    for entry in (entry for entry in workflow.configs.steps if entry.id in workflow.steps):
        yield from _secrets(workflow, entry.id, entry.agent_configs)
        for finding in _unusable_settings(workflow, workflow.steps[entry.id], entry.agent_configs):
            yield ConditionalFinding(finding, blocks_steps=[entry.id])
    yield from _unknown_variables(workflow, graph)
    yield from _fields_outside_batches(workflow, graph)


def _file_of(workflow: Workflow, step: Step) -> str:
    return PLAN if step.id in workflow.plan.by_id else EVALUATION_PLAN


def _missing_script(workflow: Workflow, step: Step) -> Finding | None:
    if not isinstance(step, RegularStep):
        return None
    script = script_path(step.id)
    if workflow.is_scripted(step):
        problem = f"is declared scripted, but {script} does not exist. Write it, or remove declared_execution_mode."
        finding = error(ErrorCode.MISSING_SCRIPT, step.id, problem, STEP_CONFIG, cause="unwritten")
        return None if workflow.has_script(step.id) else finding
    if step.description and step.description.strip():
        return None
    problem = f"has nothing to do. Give it a description for an agent, or let it run a script at {script}."
    return error(ErrorCode.MISSING_SCRIPT, step.id, problem, _file_of(workflow, step), cause="no-description")


def _servers(workflow: Workflow, config: StepConfig) -> dict[str, McpServer]:
    declared = workflow.manifest.capabilities.mcp_servers
    return {name: declared[name] for name in config.servers if name in declared}


def _secrets(workflow: Workflow, step_id: str, config: StepConfig) -> Iterator[ConditionalFinding]:
    users = {secret: name for name, server in _servers(workflow, config).items() for secret in server.secrets}
    for name in dict.fromkeys([*workflow.secrets_of(step_id), *users]):
        purpose, file = (f' for the server "{users[name]}"', MANIFEST) if name in users else ("", STEP_CONFIG)
        login = f"browser login {name} URL" if name in config.browser_sessions else ""
        if name in users and _servers(workflow, config)[users[name]].oauth_secret == name:
            login = f"mcp-login WORKFLOW {users[name]}"
        command = f"turnout {login or f'secrets set {name}'}"
        problem = f"needs the secret {name}{purpose}, which is not set. Set it with: {command}"
        cause = "login" if login else "step"
        finding = error(ErrorCode.MISSING_SECRET, step_id, problem, file, cause=cause, name=name, command=command)
        yield ConditionalFinding(finding, blocks_steps=[step_id], unless_secret=name)


def _unusable_settings(workflow: Workflow, step: Step, config: StepConfig) -> Iterator[Finding]:
    yield from unusable_programs(workflow, step, config)
    declared = workflow.manifest.capabilities.mcp_servers
    for server in (server for server in config.servers if server not in declared):
        problem = (
            f'selects the server "{server}", which is not in capabilities.mcp_servers of {MANIFEST}. Declare it there, '
            f'and write a single tool as "server:tool". {suggestion(server, declared) if declared else ""}'
        )
        yield error(ErrorCode.UNKNOWN_SERVER, step.id, problem.strip(), STEP_CONFIG, name=server)
    for skill in config.selected_skills:
        try:
            skill_description(workflow.snapshot, skill)
        except Refusal as refusal:
            yield error(refusal.code, step.id, f'selects the skill "{skill}", but {refusal.message}', STEP_CONFIG)
    conditions = {
        'set "idempotent", since a repaired script runs again': config.idempotent,
        "give the step a validation_schema, so that a repair can be checked": step.validation_schema,
        'remove "lock_code"': not config.lock_code,
    }
    if config.repair and (unmet := [remedy for remedy, met in conditions.items() if not met]):
        problem = f'cannot be repaired safely. Remove "repair", or {"; and ".join(unmet)}.'
        yield error(ErrorCode.UNSAFE_REPAIR, step.id, problem, STEP_CONFIG)


def _unknown_variables(workflow: Workflow, graph: Graph) -> Iterator[ConditionalFinding]:
    declared = workflow.variables
    known = BUILT_IN.union(declared.values(None), *(group.values for group in declared.groups))
    uses = [
        (step, name, file)
        for step in workflow.steps.values()
        for name, file in _placeholders(workflow, step).items()
        if name not in known and (name != TARGET_RUN_PATH or step.id in workflow.plan.by_id)
        if name != ITEM_KEY or not graph.batches_of(step.id)
    ]
    if not uses:
        return
    askers = {name: step.id for step in workflow.plan.walk() for kind, name in facts_of(step) if kind == "variable"}
    dataflow = Dataflow(graph, (("variable", name) for name in askers))
    unreachable = workflow.plan.by_id.keys() - graph.reachable({})
    for step, name, file in uses:
        if name in askers and (step.id in unreachable or dataflow.possible(step.id, ("variable", name))):
            continue
        reason = f'"{askers[name]}" sets only later or on another path' if name in askers else "has no value"
        problem = f"uses {{{{{name}}}}}, which {reason}. Declare it in {VARIABLES}, or pass --var {name}=VALUE."
        details = {"cause": "asked-later", "step": askers[name]} if name in askers else {"cause": "undeclared"}
        if name == ITEM_KEY:
            details = {"cause": "no-item"}
            problem = "uses {{ITEM_KEY}}, which has a value only inside a for_each step. Move the step into one."
        finding = error(ErrorCode.UNKNOWN_VARIABLE, step.id, problem, file, name=name, **details)
        yield ConditionalFinding(finding, blocks_steps=[step.id], unless_variable=name)


def _placeholders(workflow: Workflow, step: Step) -> dict[str, str]:
    """The variables that a step uses, each with the file that it is written in."""
    config, agent = workflow.config(step.id), workflow.coding_agent(step.id)
    programs: list[McpServer | CodingAgent] = [*_servers(workflow, config).values()]
    programs += [agent.settings] if agent else []
    aims = [config.learning_objective or "", config.knowledgebase_contribution or ""]
    texts = {
        MANIFEST: [
            text
            for each in programs
            for text in (*each.args, *each.additional_read_paths, *each.additional_write_paths)
        ],
        STEP_CONFIG: [*config.additional_read_paths, *config.additional_write_paths, *filter(None, aims)],
        _file_of(workflow, step): [step.description or "", *_filled_texts(step), *_row_texts(step)],
    }
    return {name: file for file, written in texts.items() for text in written for name in names_in(text)}


def _filled_texts(step: Step) -> list[str]:
    """The texts besides the description in which a run fills placeholders."""
    match step:
        case WaitStep():
            return [step.time[1], step.timezone or ""]
        case WorkflowStep():
            return [*step.variables.values(), *step.route_selections.values()]
        case ForEachStep():
            return [step.items_glob or ""]
    if isinstance(step, WorkStep):
        return [item.message for item in items_of(step) if isinstance(item, UserMessage)]
    defaults = [field.default or "" for field in step.fields] if isinstance(step, Asker) else []
    return [step.question, *defaults] if isinstance(step, Switch | HumanInputStep) else []


def _row_texts(step: Step) -> list[str]:
    """The texts that are filled for each row or item of the step's own."""
    if isinstance(step, WorkStep):
        return [item.message for item in items_of(step) if not isinstance(item, Prevalidation | UserMessage)]
    return [step.key or ""] if isinstance(step, ForEachStep) else []


def _fields_outside_batches(workflow: Workflow, graph: Graph) -> Iterator[ConditionalFinding]:
    """In a prompt or a question it is only a warning, since the text may be a Go template that is meant as it is."""
    for step in workflow.plan.walk():
        texts = (step.description or "", *_filled_texts(step))
        field = next((found[0] for text in texts for found in PLACEHOLDER.finditer(text) if not found[1]), None)
        if not field or graph.batches_of(step.id) or step.id not in graph.reachable({}):
            continue
        problem = f"uses {field} outside a for_each step, where no item fills it. Move the step into one, or remove it."
        if isinstance(step, WaitStep | WorkflowStep):
            yield ConditionalFinding(
                error(ErrorCode.UNKNOWN_COLUMN, step.id, problem, name=field), blocks_steps=[step.id]
            )
        else:
            yield ConditionalFinding(warning("field-outside-batch", step.id, problem, name=field))
