"""A picture of a plan."""

from dataclasses import dataclass
from typing import Literal

from turnout.operations.context import Context, WorkflowName
from turnout.operations.registry import operation
from turnout.workflow.drawing import as_mermaid, as_tree
from turnout.workflow.svg import as_svg

Format = Literal["tree", "mermaid", "svg"]


@dataclass
class Drawing:
    """A plan drawn as text in one of the formats."""

    format: Format
    text: str


@operation("read")
def draw_graph(ctx: Context, workflow: WorkflowName, *, format: Format = "tree") -> Drawing:
    """The plan as a text tree, a Mermaid chart or an SVG picture."""
    draw = {"tree": as_tree, "mermaid": as_mermaid, "svg": as_svg}[format]
    return Drawing(format, draw(ctx.workflow(workflow)))
