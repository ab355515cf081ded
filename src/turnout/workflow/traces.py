"""What follows from one choice, and which steps hand files to which."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from turnout.workflow.checks.dataflow import Fact
from turnout.workflow.checks.inputs import names_read, source_of
from turnout.workflow.graph import Graph
from turnout.workflow.model import END
from turnout.workflow.traversal import search


class Handover(NamedTuple):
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


def handovers(graph: Graph) -> Iterator[Handover]:
    """Each file that a step reads, from each step that can write it last. A step stands for its sub-agents."""
    crews = {step: [graph.plan.by_id[step], *graph.delegates.get(step, ())] for step in graph.order}
    suppliers: dict[Fact, set[str]] = defaultdict(set)
    for step, crew in crews.items():
        for member in crew:
            suppliers["visit", member.id].add(step)
            for name in member.outputs:
                suppliers["output", name].add(step)
    for reader, crew in crews.items():
        for name in dict.fromkeys(name for member in crew for name in names_read(member)):
            writers = suppliers[source_of(graph, name)]
            yield from (Handover(writer, reader, name) for writer in _latest(graph, reader, writers))


def _latest(graph: Graph, reader: str, writers: set[str]) -> Iterator[str]:
    left, before = writers - {reader}, graph.predecessors
    for step, _ in search(before[reader], lambda step: () if step in writers else before[step]):
        if not left:
            return
        if step in left:
            left.remove(step)
            yield step
