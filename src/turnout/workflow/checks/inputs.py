"""Findings about the files that steps read."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from turnout.error_codes import ErrorCode
from turnout.errors import quoted
from turnout.workflow.checks.dataflow import Dataflow, Fact
from turnout.workflow.checks.finding import ConditionalFinding, error, path_back, path_text, warning
from turnout.workflow.graph import Graph
from turnout.workflow.snapshot import STEP_CONFIG
from turnout.workflow.steps import BranchStep, Step, Switch


@dataclass(frozen=True)
class InputUse:
    """One file that one step reads."""

    step: Step
    name: str
    fact: Fact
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
    return dict.fromkeys(step.context_dependencies, False) | dict.fromkeys(selecting, True)


def _can_ask_instead(step: Step, name: str) -> bool:
    return isinstance(step, BranchStep) and step.asks_person and name == step.route_source_file


def source_of(graph: Graph, name: str) -> Fact:
    """What must have happened for a dependency to exist: a visit to the step that it names, or an output."""
    head, _, rest = name.partition("/")
    return ("visit", head) if rest and head in graph.plan.by_id else ("output", name)


def _outside(step: Step, name: str) -> ConditionalFinding:
    problem = (
        f'depends on "{name}", which is outside the workflow folder. Move the file into the folder, or remove the '
        f"dependency and grant the path with additional_read_paths in {STEP_CONFIG}."
    )
    return ConditionalFinding(error(ErrorCode.MISSING_INPUT, step.id, problem), blocks_steps=[step.id])


def _missing(graph: Graph, needed: InputUse, writers: list[str]) -> ConditionalFinding:
    step_id = needed.step.id
    path = f" ({path_text(path_back(step_id, graph.reached_from))})" if step_id in graph.reached_from else ""
    if writers := writers if needed.file else [needed.fact[1]]:
        reason = f"no path reaches this step after {quoted(writers[:3])}{path}. Move that work earlier"
    else:
        reason = (
            f"no step writes that and it is not in the workflow folder{path}. "
            "Add it to an earlier step's context_output, create the file"
        )
    return ConditionalFinding(
        error(ErrorCode.MISSING_INPUT, step_id, f'reads "{needed.name}", but {reason}, or remove the dependency.'),
        blocks_steps=[step_id],
        unless_file=needed.file,
        unless_selected=step_id if needed.selects_route else None,
    )


def _on_some_paths(dataflow: Dataflow, needed: InputUse) -> ConditionalFinding:
    path = path_text(dataflow.path_without(needed.step.id, needed.fact))
    problem = (
        f'reads "{needed.name}", which may not have been written on the path {path}. '
        "Write it on every path, or make sure that the step can do without it."
    )
    return ConditionalFinding(warning("input-on-some-paths", needed.step.id, problem), unless_file=needed.file)
