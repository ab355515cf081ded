"""The data from which the console draws a plan, so that the page needs no graph algorithms."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from turnout.workflow.definition import Workflow
from turnout.workflow.geometry import Box, Geometry, Line, Point
from turnout.workflow.graph import Graph, graph_of
from turnout.workflow.labels import one_line, summary
from turnout.workflow.layout import layout
from turnout.workflow.memo import memoized
from turnout.workflow.model import END
from turnout.workflow.steps import HumanInputStep, Step, Switch
from turnout.workflow.traces import file_dependencies, trace

HEAD_HEIGHT, ROW_HEIGHT, LIST_PADDING, MAX_ROWS = 84, 28, 10, 8
MAX_CAPTION = 120

Mask = Callable[[str], str]


@dataclass
class StepCard:
    """The text that the canvas shows for a step."""

    id: str
    type: str
    title: str
    detail: str
    mode: Literal["scripted", "agentic", "direct"]
    """A direct step runs neither a script nor a model."""
    asks_human: bool
    choices: dict[str, str]
    """The label of each route id or answer."""
    default_choice: str | None


@dataclass
class CanvasNode:
    """The box of a step on the canvas."""

    id: str
    box: Box
    reachable: bool
    sub_agents: list[str]
    rows: int
    """How many of its choices or sub-agents it has room to list."""


@dataclass
class CanvasChoice:
    """The route or answer that an edge stands for."""

    id: str
    number: int
    badge: Point
    trace: list[tuple[int, int]]
    """The nodes that can follow it before its switch decides again, as [start, stop) ranges of `nodes`."""


@dataclass
class CanvasEdge:
    """A line from a step to the next."""

    source: str
    target: str | None
    """Null where the run ends."""
    points: list[Point]
    loops: bool
    choice: CanvasChoice | None


@dataclass
class CanvasDependency:
    """The files that one step writes and another reads."""

    source: str
    target: str
    files: list[str]


@dataclass
class CanvasLane:
    """The band behind the steps of one route of the routing step."""

    switch_id: str
    route_id: str
    box: Box


@dataclass
class Diagram:
    """A laid-out plan, in pixels from the upper left. A box is [x, y, width, height]."""

    width: int
    height: int
    nodes: list[CanvasNode]
    """In successor order."""
    edges: list[CanvasEdge]
    dependencies: list[CanvasDependency]
    lanes: list[CanvasLane]


@memoized
def diagram(workflow: Workflow) -> Diagram:
    """Lay out a plan for the canvas. The result is shared, so do not change it."""
    graph, grid = graph_of(workflow), layout(workflow)
    called = {step: list(dict.fromkeys(sub.id for sub in graph.delegates.get(step, ()))) for step in grid.cells}
    choices = {step: [edge.choice for edge in graph.edges(step) if edge.choice] for step in grid.cells}
    rows = {step: min(len(called[step] or choices[step]), MAX_ROWS) for step in grid.cells}
    heights = {step: HEAD_HEIGHT + (n and n * ROW_HEIGHT + LIST_PADDING) for step, n in rows.items()}
    drawn = Geometry(grid, heights)
    files: dict[tuple[str, str], list[str]] = {}
    for writer, reader, file in file_dependencies(graph):
        files.setdefault((writer, reader), []).append(file)
    return Diagram(
        drawn.width,
        drawn.height,
        [CanvasNode(step, drawn.boxes[step], step in graph.reached_from, called[step], rows[step]) for step in rows],
        [_edge(graph, line, choices[line.link.source]) for line in drawn.lines],
        [CanvasDependency(*pair, names) for pair, names in files.items()],
        [CanvasLane(lane.switch_id, lane.route_id, drawn.band(lane)) for lane in grid.lanes],
    )


def card(workflow: Workflow, step: Step, mask: Mask) -> StepCard:
    """Describe a step for the canvas, with secrets masked."""

    def caption(text: str | None) -> str:
        return one_line(mask(text or ""), MAX_CAPTION)

    if isinstance(step, Switch):
        labels = {route.route_id: route.label for route in step.routes}
    else:
        labels = {answer: answer for answer in step.jumps} if isinstance(step, HumanInputStep) else {}
    detail = step.question if isinstance(step, Switch | HumanInputStep) else step.description
    return StepCard(
        id=step.id,
        type=step.type,
        title=caption(summary(step)) or step.id,
        detail=caption(None if detail == summary(step) else detail),
        mode="scripted" if workflow.is_scripted(step) else "agentic" if workflow.is_agent(step) else "direct",
        asks_human=step.asks_person,
        choices={choice: caption(label) for choice, label in labels.items()},
        default_choice=step.default_route_id if isinstance(step, Switch) else None,
    )


def _edge(graph: Graph, line: Line, choices: list[str]) -> CanvasEdge:
    source, edge, choice = line.link.source, line.link.edge, None
    if edge.choice:
        positions = map(graph.shape.rank.__getitem__, trace(graph, source, edge.target))
        choice = CanvasChoice(edge.choice, choices.index(edge.choice) + 1, line.label, _ranges(positions))
    return CanvasEdge(source, None if edge.target == END else edge.target, line.points, line.loops, choice)


def _ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    inside = set(numbers)
    bounds = sorted(inside ^ {number + 1 for number in inside})
    return list(zip(bounds[::2], bounds[1::2], strict=True))
