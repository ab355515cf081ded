"""A whole plan in pixels, for the SVG and the canvas. A batch or a parallel step is a box around its inner flows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil
from typing import NamedTuple

from turnout.workflow.geometry import GUTTER, WIDTH, Box, Geometry, Line
from turnout.workflow.graph import Graph
from turnout.workflow.labels import flow_labels
from turnout.workflow.layout import Lane, layout
from turnout.workflow.steps import NestingStep

PADDING = 12


class Frame(NamedTuple):
    """The area that one inner flow takes in the box of its step."""

    step_id: str
    label: str
    box: Box


@dataclass
class Scene:
    """The boxes and lines of a flow and of those inside it."""

    width: int = 0
    height: int = 0
    boxes: dict[str, Box] = field(default_factory=dict)
    """In successor order, with each step's inner steps straight after it."""
    lines: list[Line] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    lanes: list[tuple[Lane, Box]] = field(default_factory=list)

    def place(self, other: "Scene", x: int, y: int) -> None:
        """Add another scene, with its upper left corner here."""

        def moved(box: Box) -> Box:
            return box._replace(x=box.x + x, y=box.y + y)

        self.boxes |= {step: moved(box) for step, box in other.boxes.items()}
        self.frames += (frame._replace(box=moved(frame.box)) for frame in other.frames)
        for line in other.lines:
            label, *points = ((left + x, top + y) for left, top in (line.label, *line.points))
            self.lines.append(replace(line, points=points, label=label))


def scene(graph: Graph, height_of: Callable[[str], int]) -> Scene:
    """Lay out a flow. `height_of` gives the height of a step's own card, without its inner flows."""
    nesting = (step for step in graph.plan.steps if isinstance(step, NestingStep))
    contents = {step.id: _side_by_side(graph, step, height_of) for step in nesting}
    grid = layout(graph, {step: ceil((inside.width + GUTTER) / (WIDTH + GUTTER)) for step, inside in contents.items()})
    heights = {step: contents[step].height if step in contents else height_of(step) for step in grid.cells}
    widths = {step: contents[step].width if step in contents else WIDTH for step in grid.cells}
    drawn = Geometry(grid, heights, widths)
    whole = Scene(drawn.width, drawn.height, lines=drawn.lines, lanes=[(lane, drawn.band(lane)) for lane in grid.lanes])
    for step, box in drawn.boxes.items():
        whole.boxes[step] = box
        if step in contents:
            whole.place(contents[step], box.x, box.y)
    return whole


def _side_by_side(graph: Graph, step: NestingStep, height_of: Callable[[str], int]) -> Scene:
    """What a step's box holds: room for its own card, and under that a frame for each inner flow."""
    flows, top = [scene(flow, height_of) for flow in graph.inner[step.id]], height_of(step.id)
    tallest = max(flow.height for flow in flows)
    inside = Scene(width=PADDING, height=top + tallest + PADDING)
    for label, flow in zip(flow_labels(step), flows, strict=True):
        inside.frames.append(Frame(step.id, label, Box(inside.width, top, flow.width, tallest)))
        inside.place(flow, inside.width, top)
        inside.width += flow.width + PADDING
    return inside
