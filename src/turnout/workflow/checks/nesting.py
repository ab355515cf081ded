"""Findings about steps inside other steps: those of batches and parallel branches, and sub-agents."""

from collections import defaultdict
from collections.abc import Iterator

from turnout.error_codes import ErrorCode
from turnout.errors import quoted
from turnout.workflow.checks.finding import ConditionalFinding, Finding, error, path_text
from turnout.workflow.checks.inputs import names_read
from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.steps import ForEachStep, ParallelStep, ParentStep, Step
from turnout.workflow.traversal import search

MAX_DEPTH = 5


def nesting_findings(graph: Graph) -> Iterator[ConditionalFinding]:
    """Report what would keep a child run from starting, or its outputs from being told apart."""
    findings = [found for step in graph.plan.walk() for found in _step_findings(graph, step)]
    for found in (*findings, *_ambiguous_inputs(graph)):
        yield ConditionalFinding(found, blocks_steps=[found.step_id or ""])


def _step_findings(graph: Graph, step: Step) -> Iterator[Finding]:
    if step.on_failure_step_id and step.id not in graph.flow_of:
        problem = (
            "is a sub-agent, whose failure goes back to the step that called it. Move on_failure_step_id to that step."
        )
        yield error(ErrorCode.INVALID_FILE, step.id, problem, cause="sub-agent-failure-path")
    if isinstance(step, ParentStep) and len(around := [each.id for each in graph.containers(step.id)]) == MAX_DEPTH:
        problem = (
            f"would nest child runs more than {MAX_DEPTH} deep ({path_text([step.id, *around])}). Remove a level of "
            "batches or parallel steps."
        )
        yield error(ErrorCode.NESTING_TOO_DEEP, step.id, problem)
    if isinstance(step, ForEachStep) and "items_path" in step.model_fields_set:
        yield from _bad_items_path(step)


def _bad_items_path(step: ForEachStep) -> Iterator[Finding]:
    import jsonpath

    try:
        jsonpath.compile(step.items_path)
    except (jsonpath.JSONPathError, RecursionError) as cause:
        reason = str(cause).partition("\n")[0]
        problem = (
            f'has the items_path "{step.items_path}", which is not a valid JSONPath ({reason}). Write it like '
            '"$.rows[*]".'
        )
        yield error(ErrorCode.BAD_ITEMS, step.id, problem)


def _ambiguous_inputs(graph: Graph) -> Iterator[Finding]:
    """Branches end in any order, so a name that two of them write could mean either file."""
    read = {name for step in graph.plan.walk() for name in names_read(step)}
    for flow in graph.flows:
        for parallel in (step for step in flow.plan.steps if isinstance(step, ParallelStep)):
            for name, writers in _clashes(flow, parallel).items():
                for reader in _next_readers(flow, parallel.id, name) if name in read else ():
                    problem = (
                        f'reads "{name}", which {quoted(writers)} write in different branches of "{parallel.id}" '
                        f'({path_text([reader, parallel.id])}). Say which one you mean, as in "{writers[0]}/{name}".'
                    )
                    yield error(
                        ErrorCode.AMBIGUOUS_INPUT, reader, problem, cause="branches", name=name, step=writers[0]
                    )


def _clashes(flow: Graph, parallel: ParallelStep) -> dict[str, list[str]]:
    """The names that two branches write, here or in a parallel step within, each with a writer from each branch."""
    writers, nested = defaultdict(list), dict[str, list[str]]()
    for branch in flow.inner[parallel.id]:
        written = {
            name: part.id for step in branch.plan.steps for part in sources(branch, step) for name in part.outputs
        }
        for name, writer in written.items():
            writers[name].append(writer)
        for step in (step for step in branch.plan.steps if isinstance(step, ParallelStep)):
            nested |= _clashes(branch, step)
    return nested | {name: steps for name, steps in writers.items() if len(steps) > 1}


def sources(flow: Graph, step: Step) -> Iterator[Step]:
    """The steps whose files a visit to this one leaves for later steps: itself, its sub-agents and its branches'."""
    yield step
    yield from flow.delegates.get(step.id, ())
    for branch in flow.inner[step.id] if isinstance(step, ParallelStep) else ():
        for inner in branch.plan.steps:
            yield from sources(branch, inner)


def _next_readers(flow: Graph, writer: str, name: str) -> Iterator[str]:
    """The steps that read a name after this writer and before the next."""
    steps = flow.plan.by_id

    def onward(step_id: str) -> list[str]:
        rewrites = step_id != END and any(name in part.outputs for part in sources(flow, steps[step_id]))
        return [] if rewrites else flow.successors[step_id]

    for step_id, _ in search(flow.successors[writer][:1], onward):
        parts = [steps[part] for part in sorted(flow.with_parts([step_id]))] if step_id != END else []
        # An inner step may be reading what an earlier step of its own item or branch wrote.
        has_own = any(name in part.outputs for part in parts if part.id != step_id)
        yield from (part.id for part in parts if name in names_read(part) and (part.id == step_id or not has_own))
