"""A plan on a grid, for the SVG and for any other picture of it.

A step is two columns wide, so that it can be centred over any number of others. A line can run down the columns on
either side of it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from turnout.workflow.graph import Edge, Graph
from turnout.workflow.model import END
from turnout.workflow.steps import RoutingStep


class Cell(NamedTuple):
    """A position on the grid."""

    column: int
    row: int


@dataclass(frozen=True)
class Link:
    """An edge of the graph with its path across the grid."""

    source: str
    edge: Edge
    via: Cell
    """The cell that it goes to first: its target's, its source's, or an empty one kept for a bare route or an end."""
    channel: int | None
    """The free column that takes it on to its target's row, unless it can drop there from `via`. A loop never can."""


class Lane(NamedTuple):
    """The columns and rows of one route of the plan's router. All four bounds are included."""

    switch_id: str
    route_id: str
    left: int
    right: int
    top: int
    bottom: int


@dataclass(frozen=True)
class Layout:
    """The positions of a plan's steps, links and lanes on a grid."""

    cells: dict[str, Cell]
    """One for each step of the flow, in successor order. A sub-agent is drawn as part of its parent."""
    links: list[Link]
    lanes: list[Lane]
    columns: int
    rows: int


class _Size(NamedTuple):
    reach: int
    """Columns to each side of the middle."""
    rows: int


def layout(graph: Graph, reaches: Mapping[str, int]) -> Layout:
    """Place a flow on a grid. Below each step come its routes, side by side, and then the steps where they join.

    `reaches` has the steps that are wider than usual, with the columns that they need to each side of their middle.
    """
    shape, sizes = graph.shape, _block_sizes(graph, reaches)
    router = next((step for step in graph.order if isinstance(graph.plan.by_id[step], RoutingStep)), None)
    cells: dict[str, Cell] = {}

    def stack(steps: list[str], column: int, row: int) -> int:
        for step in steps:
            cells[step] = Cell(column, row)
            row += sizes[step].rows
        return row

    middle = max((sizes[root].reach for root in shape.roots), default=0)
    rows = stack(shape.roots, middle, 0)
    starts: list[tuple[str, Edge, Cell]] = []
    lanes = []
    for step in graph.order:
        top, routes = cells[step], _route_sizes(graph, step, sizes)
        left, bottom = top.column - sum(size.reach for size in routes), top.row + max(size.rows for size in routes)
        for edge, size in zip(graph.edges(step), routes, strict=True):
            below, right = Cell(left + size.reach, top.row + 1), left + 2 * size.reach
            starts.append((step, edge, below if size.rows else top))
            if shape.follows_only(step, edge.target):
                cells[edge.target] = below
            if step == router and edge.choice:
                lanes.append(Lane(step, edge.choice, left, right, below.row, bottom))
            left = right
        stack(shape.merges.get(step, []), top.column, bottom + 1)
    links = _links(cells, starts, reaches)
    return Layout({step: cells[step] for step in graph.order}, links, lanes, 2 * middle + 1, rows)


def _block_sizes(graph: Graph, reaches: Mapping[str, int]) -> dict[str, _Size]:
    sizes: dict[str, _Size] = {}
    for step in reversed(graph.order):
        routes = _route_sizes(graph, step, sizes)
        merges = [sizes[merge] for merge in graph.shape.merges.get(step, [])]
        sizes[step] = _Size(
            reach=max([reaches.get(step, 1), sum(size.reach for size in routes), *(size.reach for size in merges)]),
            rows=1 + max(size.rows for size in routes) + sum(size.rows for size in merges),
        )
    return sizes


def _route_sizes(graph: Graph, step: str, sizes: dict[str, _Size]) -> list[_Size]:
    return [
        sizes[edge.target] if graph.shape.follows_only(step, edge.target) else _bare_size(edge)
        for edge in graph.edges(step)
    ]


def _bare_size(edge: Edge) -> _Size:
    """A failure path takes no room of its own, so that a row of steps with one handler stays straight."""
    if edge.choice or edge.target == END:
        return _Size(reach=1, rows=1)
    return _Size(reach=0 if edge.on_failure else 1, rows=0)


def _links(cells: dict[str, Cell], starts: list[tuple[str, Edge, Cell]], reaches: Mapping[str, int]) -> list[Link]:
    taken: dict[int, list[int]] = {}
    # A choice's label hangs above its first cell, so nothing may come down through the cell over that either.
    overhead = (Cell(via.column, cells[step].row) for step, _, via in starts)
    covered = (
        Cell(cells[step].column + offset, cells[step].row)
        for step, reach in reaches.items()
        for offset in range(1 - reach, reach)
    )
    for column, row in sorted({*cells.values(), *covered, *overhead, *(via for _, _, via in starts)}):
        taken.setdefault(column, []).append(row)

    def is_free(column: int, first: int, last: int) -> bool:
        rows = taken.get(column, [])
        return bisect_right(rows, last) <= bisect_left(rows, first)

    def channel(source: Cell, via: Cell, target: Cell) -> int | None:
        loops = target.row <= source.row
        if not loops and is_free(via.column, via.row + 1, target.row - 1):
            return None
        rows = (target.row, source.row) if loops else (source.row + 1, target.row - 1)
        outward = -1 if via.column < source.column else 1
        # The outermost columns hold nothing, so this ends.
        nearest = (via.column + side * distance for distance in count(1) for side in (outward, -outward))
        return next(column for column in nearest if is_free(column, *rows))

    return [Link(step, edge, via, channel(cells[step], via, cells.get(edge.target, via))) for step, edge, via in starts]
