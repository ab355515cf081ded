"""The data from which the console draws a plan, so that the page needs no graph algorithms."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from turnout.workflow.definition import Workflow
from turnout.workflow.geometry import Box, Line, Point
from turnout.workflow.graph import Graph, graph_of
from turnout.workflow.labels import attempts, one_line, purpose, summary
from turnout.workflow.memo import memoized
from turnout.workflow.model import END
from turnout.workflow.scene import scene
from turnout.workflow.steps import HumanInputStep, Step, Switch
from turnout.workflow.traces import file_dependencies, trace

HEAD_HEIGHT, ROW_HEIGHT, LIST_PADDING, MAX_ROWS = 84, 28, 10, 8
MAX_CAPTION = 120

MaskFunction = Callable[[str], str]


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
    attempts: int
    """How often it is tried at most."""


@dataclass
class CanvasNode:
    """The box of a step on the canvas."""

    id: str
    box: Box
    reachable: bool
    sub_agents: list[str]
    rows: int
    """How many of its choices or sub-agents it has room to list."""
    parent: str | None
    """The batch or parallel step whose box it is in."""
    handles_failures: bool
    """It is the plan's on_failure_step_id."""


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
    """Null where the run ends, or the item or branch."""
    points: list[Point]
    loops: bool
    choice: CanvasChoice | None
    failure_label: Point | None
    """Set only on a failure path: where its label goes."""


@dataclass
class CanvasFrame:
    """The area of a batch's steps, or of one branch's, within the box of the step that has them."""

    step_id: str
    label: str
    """For a parallel step, the id of the branch."""
    box: Box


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
    """In successor order, with a step's inner steps straight after it."""
    edges: list[CanvasEdge]
    dependencies: list[CanvasDependency]
    lanes: list[CanvasLane]
    frames: list[CanvasFrame]


@memoized
def diagram(workflow: Workflow) -> Diagram:
    """Lay out a plan for the canvas. The result is shared, so do not change it."""
    graph = graph_of(workflow)
    flows, reachable = graph.flow_of, graph.reachable({})
    called = {step: list(dict.fromkeys(sub.id for sub in flow.delegates.get(step, ()))) for step, flow in flows.items()}
    choices = {step: [edge.choice for edge in graph.edges(step) if edge.choice] for step in flows}
    rows = {step: min(len(called[step] or choices[step]), MAX_ROWS) for step in flows}
    drawn = scene(graph, lambda step: HEAD_HEIGHT + (rows[step] and rows[step] * ROW_HEIGHT + LIST_PADDING))
    position = {step: index for index, step in enumerate(drawn.boxes)}
    files: dict[tuple[str, str], list[str]] = {}
    for writer, reader, file in (each for flow in graph.flows for each in file_dependencies(flow)):
        files.setdefault((writer, reader), []).append(file)

    def node(step: str, box: Box) -> CanvasNode:
        parent = next((container.id for container in graph.containers(step)), None)
        is_handler = step == workflow.plan.on_failure_step_id
        return CanvasNode(step, box, step in reachable, called[step], rows[step], parent, is_handler)

    return Diagram(
        drawn.width,
        drawn.height,
        [node(step, box) for step, box in drawn.boxes.items()],
        [_edge(flows[line.link.source], line, choices[line.link.source], position) for line in drawn.lines],
        [CanvasDependency(*pair, names) for pair, names in files.items()],
        [CanvasLane(lane.switch_id, lane.route_id, band) for lane, band in drawn.lanes],
        [CanvasFrame(*frame) for frame in drawn.frames],
    )


def card(workflow: Workflow, step: Step, mask: MaskFunction) -> StepCard:
    """Describe a step for the canvas, with secrets masked."""

    def caption(text: str | None) -> str:
        return one_line(mask(text or ""), MAX_CAPTION)

    if isinstance(step, Switch):
        labels = {route.route_id: route.label for route in step.routes}
    else:
        labels = {answer: answer for answer in step.jumps} if isinstance(step, HumanInputStep) else {}
    detail = (purpose(step) if step.title or step.asks_person else "") or step.description
    return StepCard(
        id=step.id,
        type=step.type,
        title=caption(summary(step)) or step.id,
        detail=caption(None if detail == summary(step) else detail),
        mode="scripted" if workflow.is_scripted(step) else "agentic" if workflow.is_agent(step) else "direct",
        asks_human=step.asks_person,
        choices={choice: caption(label) for choice, label in labels.items()},
        default_choice=step.default_route_id if isinstance(step, Switch) else None,
        attempts=attempts(step),
    )


def _edge(flow: Graph, line: Line, choices: list[str], position: dict[str, int]) -> CanvasEdge:
    source, edge, choice = line.link.source, line.link.edge, None
    if edge.choice:
        traced = trace(flow, source, edge.target)
        traced |= flow.with_parts(flow.inner.keys() & traced) & position.keys()
        ranges = _ranges(map(position.__getitem__, traced))
        choice = CanvasChoice(edge.choice, choices.index(edge.choice) + 1, line.label, ranges)
    target = None if edge.target == END else edge.target
    return CanvasEdge(source, target, line.points, line.loops, choice, line.label if edge.on_failure else None)


def _ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    inside = set(numbers)
    bounds = sorted(inside ^ {number + 1 for number in inside})
    return list(zip(bounds[::2], bounds[1::2], strict=True))
