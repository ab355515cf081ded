"""For the canvas: the steps that can follow one choice, and the files that pass between steps."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from turnout.workflow.checks.dataflow import FlowFact
from turnout.workflow.checks.inputs import names_read, source_of
from turnout.workflow.checks.nesting import sources
from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.traversal import search


class FileDependency(NamedTuple):
    """A file that one step writes and a later one reads."""

    writer: str
    reader: str
    file: str


def trace(graph: Graph, switch_id: str, target: str) -> set[str]:
    """The steps that can follow a choice of this target before its switch decides again."""
    found, pending = {switch_id, END}, [target]
    # A plain loop, because a canvas runs this for every choice, and needs none of the paths that `search` keeps.
    for step in pending:
        if step not in found:
            found.add(step)
            pending += graph.successors[step]
    return found - {switch_id, END}


def file_dependencies(graph: Graph) -> Iterator[FileDependency]:
    """Each file that a step of a flow reads, from each one that can write it last. A step stands for all within it."""
    steps = graph.plan.by_id
    suppliers: dict[FlowFact, set[str]] = defaultdict(set)
    for step in graph.order:
        for member in sources(graph, steps[step]):
            suppliers["visit", member.id].add(step)
            for name in member.outputs:
                suppliers["output", name].add(step)
    for reader in graph.order:
        members = [reader, *sorted(graph.with_parts([reader]) - {reader})]
        for name in dict.fromkeys(name for member in members for name in names_read(steps[member])):
            writers = suppliers[source_of(graph, name)]
            yield from (FileDependency(writer, reader, name) for writer in _latest(graph, reader, writers))


def _latest(graph: Graph, reader: str, writers: set[str]) -> Iterator[str]:
    left, before = writers - {reader}, graph.predecessors
    for step, _ in search(before[reader], lambda step: () if step in writers else before[step]):
        if not left:
            return
        if step in left:
            left.remove(step)
            yield step
