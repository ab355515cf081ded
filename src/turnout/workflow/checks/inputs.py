"""Findings about the files that steps read."""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from turnout.error_codes import ErrorCode
from turnout.errors import quoted
from turnout.workflow.checks.dataflow import Dataflow, FlowFact
from turnout.workflow.checks.finding import ConditionalFinding, Detail, error, path_text, warning
from turnout.workflow.graph import Graph
from turnout.workflow.snapshot import STEP_CONFIG
from turnout.workflow.steps import ERROR_FILE, ITEM_FILE, ITEM_PATH, BranchStep, ForEachStep, Step, Switch

PAYLOAD_FILE = "payload.json"
_SUPPLIED_ONLY = {
    ITEM_FILE: "inside a for_each step",
    ITEM_PATH: "inside a for_each step that has items_glob",
    ERROR_FILE: "after an on_failure_step_id has been followed",
}


@dataclass(frozen=True)
class InputUse:
    """One file that one step reads."""

    step: Step
    name: str
    fact: FlowFact
    """What has to come first for the run to supply it."""
    selects_route: bool

    @property
    def file(self) -> str | None:
        """The file in the workflow folder that would serve instead."""
        return self.name if self.fact[0] == "output" else None


def input_findings(graph: Graph) -> Iterator[ConditionalFinding]:
    """Report dependencies that no path supplies, or that only some paths do."""
    inputs, reachable = [], graph.reachable({})
    for step in graph.plan.walk():
        for name, selects_route in names_read(step).items():
            if posixpath.isabs(name) or posixpath.normpath(name).split("/")[0] == "..":
                yield _outside(step, name)
            elif _is_supplied(graph, step, name):
                continue
            elif step.id in reachable and not (selects_route and _can_ask_instead(step, name)):
                inputs.append(InputUse(step, name, source_of(graph, name), selects_route))
    dataflow = Dataflow(graph, (needed.fact for needed in inputs))
    for needed in inputs:
        if not dataflow.possible(needed.step.id, needed.fact):
            yield _missing(graph, needed, graph.plan.writers.get(needed.name, []))
        elif not dataflow.certain(needed.step.id, needed.fact):
            yield _on_some_paths(dataflow, needed)


def names_read(step: Step) -> dict[str, bool]:
    """The files that a step reads, each with whether it is read only to select a route."""
    selecting = step.selection_files if isinstance(step, Switch) else []
    items = [step.items_file] if isinstance(step, ForEachStep) and step.items_file else []
    return dict.fromkeys([*step.context_dependencies, *items], False) | dict.fromkeys(selecting, True)


def _is_supplied(graph: Graph, step: Step, name: str) -> bool:
    """Whether the file comes with the run or with the item, and not from a step."""
    if name in (ITEM_FILE, ITEM_PATH):
        return any(name == ITEM_FILE or batch.items_glob for batch in graph.batches_of(step.id))
    return name == PAYLOAD_FILE or name in graph.plan.inputs


def _can_ask_instead(step: Step, name: str) -> bool:
    return isinstance(step, BranchStep) and step.asks_person and name == step.route_source_file


def source_of(graph: Graph, name: str) -> FlowFact:
    """What must have happened for a dependency to exist: a visit to the step that it names, or an output."""
    head, _, rest = name.partition("/")
    return ("visit", head) if rest and head in graph.plan.by_id else ("output", name)


def _outside(step: Step, name: str) -> ConditionalFinding:
    problem = (
        f'depends on "{name}", which is outside the workflow folder. Move the file into the folder, or remove the '
        f"dependency and grant the path with additional_read_paths in {STEP_CONFIG}."
    )
    finding = error(ErrorCode.MISSING_INPUT, step.id, problem, cause="outside", name=name)
    return ConditionalFinding(finding, blocks_steps=[step.id])


def _missing(graph: Graph, needed: InputUse, writers: list[str]) -> ConditionalFinding:
    step_id = needed.step.id
    path = f" ({path_text(graph.path_back(step_id))})" if step_id in graph.flow_of else ""
    reason, details = _why_missing(graph, needed, writers if needed.file else [needed.fact[1]], path)
    is_items = isinstance(needed.step, ForEachStep) and needed.name == needed.step.items_file
    problem = (
        f'reads "{needed.name}", but {reason}, or {"correct items_file" if is_items else "remove the dependency"}.'
    )
    return ConditionalFinding(
        error(ErrorCode.MISSING_INPUT, step_id, problem, name=needed.name, **details),
        blocks_steps=[step_id],
        unless_file=needed.file,
        unless_selected=step_id if needed.selects_route else None,
    )


def _why_missing(graph: Graph, needed: InputUse, writers: list[str], path: str) -> tuple[str, dict[str, Detail]]:
    """The cause with the start of a remedy, and the finding's details."""
    around = {container.id for container in graph.containers(needed.step.id)}
    for writer in writers:
        if (batches := graph.batches_of(writer)) and batches[0].id not in around:
            reason = (
                f'"{writer}" writes that for each item of "{batches[0].id}"{path}. '
                f"Read {batches[0].outputs[0]}, which names each item's folder"
            )
            return reason, {"cause": "written-per-item", "step": writer, "results": batches[0].outputs[0]}
        if needed.step.id in {edge.target for edge in graph.edges(writer) if edge.on_failure}:
            reason = f'"{writer}" has failed by then, and so has written nothing{path}. Read {ERROR_FILE}'
            return reason, {"cause": "writer-failed", "step": writer}
    if writers:
        reason = f"no path reaches this step after {quoted(writers[:3])}{path}. Move that work earlier"
        return reason, {"cause": "written-later", "step": writers[0]}
    if needed.name in _SUPPLIED_ONLY:
        reason = f"that exists only {_SUPPLIED_ONLY[needed.name]}{path}. Move the step there"
        return reason, {"cause": "no-failure" if needed.name == ERROR_FILE else "no-item"}
    for output, (writer, *_) in graph.plan.writers.items():
        if needed.name in (names := [name.strip() for name in output.split(",")]):
            remedy = f"Make its context_output a list, {json.dumps(names, ensure_ascii=False)}"
            reason = f'"{writer}" declares a single file, called "{output}"{path}. {remedy}'
            return reason, {"cause": "joined-names", "step": writer}
    reason = (
        f"no step writes that and it is not in the workflow folder{path}. "
        "Add it to an earlier step's context_output, create the file"
    )
    return reason, {"cause": "unwritten"}


def _on_some_paths(dataflow: Dataflow, needed: InputUse) -> ConditionalFinding:
    path = path_text(dataflow.path_without(needed.step.id, needed.fact))
    problem = (
        f'reads "{needed.name}", which may not have been written on the path {path}. '
        "Write it on every path, or make sure that the step can do without it."
    )
    finding = warning("input-on-some-paths", needed.step.id, problem, name=needed.name)
    return ConditionalFinding(finding, unless_file=needed.file)
