"""A plan's layout as one SVG document that needs no font file, style sheet or script."""

from collections.abc import Iterator
from html import escape
from itertools import groupby
from unicodedata import east_asian_width

from turnout.workflow.definition import Workflow
from turnout.workflow.geometry import WIDTH, Box, Point
from turnout.workflow.graph import Graph, graph_of
from turnout.workflow.labels import (
    COLOURS,
    FAILURE_COLOUR,
    ON_ANY_FAILURE,
    ON_FAILURE,
    attempts,
    choice_labels,
    one_line,
    summary,
)
from turnout.workflow.model import END
from turnout.workflow.scene import Frame, scene
from turnout.workflow.steps import Step

HEIGHT = 48
INK, LINE, FAINT, PAPER = "#0f172a", "#94a3b8", "#64748b", "#ffffff"


def as_svg(workflow: Workflow) -> str:
    """Draw the plan as an SVG document."""
    graph, steps = graph_of(workflow), workflow.plan.by_id
    drawn = scene(graph, lambda _: HEIGHT)
    width, height = drawn.width, drawn.height
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="Helvetica, Arial, sans-serif" '
        'font-size="11" text-anchor="middle" stroke-linejoin="round">',
        f"<title>{escape(one_line(workflow.manifest.label or workflow.id, 200))}</title>",
        f'<rect width="100%" height="100%" fill="{PAPER}"/>',
    ]
    labels = {step_id: choice_labels(steps[step_id]) for step_id in drawn.boxes}
    frames = {step_id: list(own) for step_id, own in groupby(sorted(drawn.frames), lambda frame: frame.step_id)}
    for step_id, box in drawn.boxes.items():
        parts += (_box(graph, steps[step_id], box), *map(_frame, frames.get(step_id, ())))
    for line in drawn.lines:
        fails = line.link.edge.on_failure
        colour = FAILURE_COLOUR if fails else COLOURS.get(steps[line.link.source].type, (LINE,))[0]
        parts += _arrow(line.points, colour, dashed=line.loops or fails)
    for line in drawn.lines:
        link, (x, y) = line.link, line.points[-1]
        if link.edge.on_failure:
            parts.append(_label(*line.label, ON_FAILURE, FAILURE_COLOUR))
        elif link.edge.choice is not None:
            colour = COLOURS.get(steps[link.source].type, (FAINT,))[0]
            parts.append(_label(*line.label, labels[link.source][link.edge.choice], colour))
        if link.edge.target == END:
            parts.append(f'<rect x="{x - 22}" y="{y}" width="44" height="20" rx="10" fill="{FAINT}"/>')
            parts.append(f'<text x="{x}" y="{y + 14}" fill="{PAPER}">{END}</text>')
    if box_of_handler := drawn.boxes.get(workflow.plan.on_failure_step_id or ""):
        x, y, box_width, _ = box_of_handler
        parts.append(_label(x + box_width // 2, y - 8, ON_ANY_FAILURE, FAILURE_COLOUR))
    return "\n".join([*parts, "</svg>"])


def _arrow(points: list[Point], colour: str, *, dashed: bool) -> Iterator[str]:
    x, y = points[-1]
    course = " ".join(f"{a},{b}" for a, b in [*points[:-1], (x, y - 5)])
    dashes = ' stroke-dasharray="5 4"' if dashed else ""
    yield f'<polyline points="{course}" fill="none" stroke="{colour}" stroke-width="1.5"{dashes}/>'
    yield f'<path d="M{x},{y} l-4,-7 h8 z" fill="{colour}"/>'


def _label(x: int, y: int, text: str, colour: str) -> str:
    shown = _fitted(text, 20)
    width = 6 * _columns(shown) + 8
    return (
        f'<g><title>{escape(text)}</title><rect x="{x - width // 2}" y="{y - 11}" width="{width}" height="15" '
        f'fill="{PAPER}"/><text x="{x}" y="{y}" fill="{colour}">{escape(shown)}</text></g>'
    )


def _frame(frame: Frame) -> str:
    x, y, width, height = frame.box
    return (
        f'<g><rect x="{x}" y="{y}" width="{width}" height="{height}" rx="6" fill="{PAPER}" stroke="{LINE}"/>'
        f'<text x="{x + width // 2}" y="{y + 22}" fill="{FAINT}">{escape(_fitted(frame.label, 40))}</text></g>'
    )


def _box(graph: Graph, step: Step, box: Box) -> str:
    (x, y), (ink, fill) = (box.x + box.width // 2, box.y), COLOURS.get(step.type, (FAINT, "#f8fafc"))
    called = ", ".join(child.id for child in graph.plan.sub_agents(step).values())
    name, detail = _fitted(step.id, 22), f"calls {called}" if called else summary(step) or step.type
    if attempts(step) > 1:
        detail = f"{attempts(step)} attempts · {detail}"
    dashes = "" if step.id in graph.reachable({}) else ' stroke-dasharray="3 3"'
    hint = " · ".join(filter(None, [step.id, step.type, summary(step), called and f"calls {called}"]))
    return (
        f"<g><title>{escape(one_line(hint, 500))}</title>"
        f'<rect x="{box.x}" y="{y}" width="{box.width}" height="{box.height}" '
        f'rx="{HEIGHT // 2 if step.type in COLOURS else 6}" fill="{fill}" stroke="{ink}"{dashes}/>'
        f'<text x="{x}" y="{y + 21}" font-size="13" font-weight="bold" fill="{INK}">{escape(name)}</text>'
        f'<text x="{x}" y="{y + 37}" fill="{ink}">{escape(_fitted(detail, box.width * 28 // WIDTH))}</text></g>'
    )


def _columns(text: str) -> int:
    return len(text) + sum(east_asian_width(character) in "WF" for character in text)


def _fitted(text: str, columns: int) -> str:
    return next(cut for limit in range(columns, 0, -1) if _columns(cut := one_line(text, limit)) <= columns)
