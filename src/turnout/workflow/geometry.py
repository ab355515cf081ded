"""The grid in pixels, for steps of any height.

Lines run only down free columns and across the gaps between rows, so none passes through a step. From the top, a gap
holds the lines that fan out of switches, then their labels, and then the lines that turn towards a step or a channel.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from turnout.workflow.layout import Cell, Lane, Layout, Link

WIDTH, GUTTER, LANE_GAP, MARGIN = 220, 48, 68, 24
END_HEIGHT, LABEL_HEIGHT = 24, 44
CLEARANCE, TRACK, PORT_GAP, MAX_TRACKS = 20, 14, 18, 5
FAILURE_PORT = 72
CHANNEL_OFFSETS = (0, 9, -9)

Point = tuple[int, int]
Bundle = tuple[str, bool]
"""Lines that may run together: a target, and whether they loop back to it."""


class Box(NamedTuple):
    """A rectangle in pixels."""

    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Line:
    """A link drawn as a series of points."""

    link: Link
    points: list[Point]
    label: Point
    """The middle of its label, if it is a choice or a failure path."""
    loops: bool


class _Tracks:
    """Keeps apart the lines that run along one row or column."""

    def __init__(self, stretches: Iterable[tuple[int, Bundle, int, int]]) -> None:
        spans: dict[tuple[int, Bundle], list[int]] = defaultdict(list)
        for place, key, start, end in stretches:
            spans[place, key] += (start, end) if start != end else ()
        self._ends: dict[int, list[int]] = defaultdict(list)
        self._tracks: dict[tuple[int, Bundle], int] = {}
        for start, end, place, key in sorted((min(span), max(span), *name) for name, span in spans.items() if span):
            ends = self._ends[place]
            track = next((n for n, last in enumerate(ends) if last < start), None)
            if track is None:
                track = len(ends) if len(ends) < MAX_TRACKS else ends.index(min(ends))
            ends[track : track + 1] = [end]
            self._tracks[place, key] = track

    def of(self, place: int, key: Bundle) -> int:
        return self._tracks.get((place, key), 0)

    def count(self, place: int) -> int:
        return len(self._ends[place])


class Geometry:
    """The pixel positions of a layout's boxes and lines."""

    def __init__(self, grid: Layout, heights: Mapping[str, int], widths: Mapping[str, int]) -> None:
        self._grid = grid
        self._borders = {lane.left for lane in grid.lanes[1:]}
        self._fans = dict(self._fan_out())
        self._across = _Tracks(stretch for link in grid.links for stretch in self._crossings(link))
        self._down = _Tracks(
            (link.channel, self._bundle(link), grid.cells[link.source].row + 1, self._target(link).row)
            for link in grid.links
            if link.channel is not None
        )
        self._xs = self._place_columns()
        self._tops, self._bottoms = self._place_rows(heights)
        self.width, self.height = self._xs[-1] + MARGIN, self._tops[-1]
        self.boxes = {
            step: Box(self._xs[column] - widths[step] // 2, self._tops[row], widths[step], heights[step])
            for step, (column, row) in grid.cells.items()
        }
        self.lines = [self._line(link) for link in grid.links]

    def band(self, lane: Lane) -> Box:
        """The background rectangle of a route's steps. Its label sits on the top edge."""
        left, right = self._xs[lane.left + 1], self._xs[lane.right - 1]
        top, reach = self._label_y(lane.top), (WIDTH + GUTTER) // 2 + TRACK
        return Box(left - reach, top, right - left + 2 * reach, self._bottoms[lane.bottom] + CLEARANCE - top)

    def _target(self, link: Link) -> Cell:
        return self._grid.cells.get(link.edge.target, link.via)

    def _has_label(self, link: Link) -> bool:
        return link.edge.is_labelled and link.via != self._grid.cells[link.source]

    def _loops(self, link: Link) -> bool:
        return self._target(link).row <= self._grid.cells[link.source].row

    def _bundle(self, link: Link) -> Bundle:
        return link.edge.target, self._loops(link)

    def _fan_out(self) -> Iterable[tuple[Link, tuple[int, int]]]:
        """Where each choice leaves its switch, from the middle, and its track. The outermost turns first."""
        for source, links in groupby(self._grid.links, lambda link: link.source):
            choices, middle = [link for link in links if self._has_label(link)], self._grid.cells[source].column
            for side in (-1, 1):
                inward = [link for link in choices if (link.via.column - middle) * side > 0][::-side]
                tracks = min(len(inward), MAX_TRACKS)
                for n, link in enumerate(inward):
                    track = min(n, tracks - 1)
                    yield link, (side * PORT_GAP * (tracks - track), track)

    def _crossings(self, link: Link) -> Iterable[tuple[int, Bundle, int, int]]:
        target = self._target(link)
        if link.channel is not None:
            yield self._grid.cells[link.source].row + 1, self._bundle(link), link.via.column, link.channel
        yield target.row, self._bundle(link), link.via.column if link.channel is None else link.channel, target.column

    def _place_columns(self) -> list[int]:
        wide = (not self._borders.isdisjoint((column, column + 1)) for column in range(self._grid.columns - 1))
        return list(accumulate(((WIDTH + GUTTER + LANE_GAP * each) // 2 for each in wide), initial=MARGIN))

    def _place_rows(self, heights: Mapping[str, int]) -> tuple[list[int], list[int]]:
        """There is one row more than the grid has, for the lines that turn under the last."""
        grid = self._grid
        tallest, extra = [END_HEIGHT] * (grid.rows + 1), [0] * (grid.rows + 1)
        for step, cell in grid.cells.items():
            tallest[cell.row] = max(tallest[cell.row], heights[step])
        for link in (link for link in grid.links if self._has_label(link)):
            room = self._fans.get(link, (0, 0))[1] * TRACK + LABEL_HEIGHT
            extra[link.via.row] = max(extra[link.via.row], room)
        for lane in grid.lanes[:1]:
            extra[lane.bottom + 1] += CLEARANCE
        tops: list[int] = []
        bottoms = [0]
        for row, height in enumerate(tallest):
            tops.append(bottoms[-1] + 2 * CLEARANCE + extra[row] + self._across.count(row) * TRACK)
            bottoms.append(tops[-1] + height)
        return tops, bottoms[1:]

    def _label_y(self, row: int) -> int:
        return self._tops[row] - self._across.count(row) * TRACK - CLEARANCE - LABEL_HEIGHT // 3

    def _across_y(self, row: int, link: Link) -> int:
        return self._tops[row] - CLEARANCE - self._across.of(row, self._bundle(link)) * TRACK

    def _channel_x(self, link: Link, channel: int) -> int:
        x = self._xs[channel]
        if channel in self._borders:  # it stays on its own lane's side of the gap
            x += LANE_GAP // 2 if link.via.column > channel else -LANE_GAP // 2
        return x + CHANNEL_OFFSETS[self._down.of(channel, self._bundle(link)) % len(CHANNEL_OFFSETS)]

    def _line(self, link: Link) -> Line:
        source, target, box = self._grid.cells[link.source], self._target(link), self.boxes[link.source]
        port, track = self._fans.get(link, (0, 0))
        start, x = self._xs[source.column] + port, self._xs[link.via.column]
        if link.edge.on_failure and link.via == source:
            start += FAILURE_PORT
            x = x if link.channel is None else start
        fan = self._bottoms[source.row] + CLEARANCE + track * TRACK
        points, label = [(start, box.y + box.height), (start, fan), (x, fan)], (x, self._label_y(source.row + 1))
        if not self._has_label(link):
            label = (start, box.y + box.height + CLEARANCE * 2 // 3)
        if link.channel is not None:
            leave = self._across_y(source.row + 1, link)
            points.append((x, leave))
            x = self._channel_x(link, link.channel)
            points.append((x, leave))
        end, enter = self._xs[target.column], self._across_y(target.row, link)
        if self._loops(link):
            end += WIDTH // 4 if x > end else -WIDTH // 4  # beside the arrow that comes from above
        points += [(x, enter), (end, enter), (end, self._tops[target.row])]
        return Line(link, _corners(points), label, self._loops(link))


def _corners(points: list[Point]) -> list[Point]:
    """Drop the points that lie in the middle of a straight segment."""
    kept: list[Point] = []
    for x, y in points:
        while len(kept) > 1 and (kept[-2][0] == kept[-1][0] == x or kept[-2][1] == kept[-1][1] == y):
            kept.pop()
        kept.append((x, y))
    return kept
