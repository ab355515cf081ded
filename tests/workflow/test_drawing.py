import re
from itertools import pairwise
from xml.etree import ElementTree

from hypothesis import given, settings

from support.plans import branch, plans, routing, six_routes, work, workflow_of
from turnout.workflow.drawing import as_mermaid, as_tree
from turnout.workflow.geometry import WIDTH
from turnout.workflow.graph import graph_of
from turnout.workflow.layout import layout
from turnout.workflow.svg import as_svg
from turnout.workflow.traces import trace

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = '"]<b>&`%%\x1b[2J\n\x00'


def small():
    lead = work("lead", "send", predefined_routes=[{"route_id": "dig", "sub_agent_step": work("dig")}])
    return workflow_of(
        [
            routing("mode", {"write": "draft", "research": "lead"}, default_route_id="write"),
            work("send", "end", title="Send it"),
            work("draft"),
            branch("ok", {"yes": "send", "no": "draft"}),
            lead,
        ]
    )


def test_the_tree_indents_routes_and_shows_the_join_once():
    assert as_tree(small()).splitlines() == [
        "mode [routing] Which way?",
        "├─ write (default)",
        "│  draft [regular]",
        "│  ok [branch] Which way?",
        "│  ├─ yes -> send",
        "│  └─ no -> draft",
        "└─ research",
        "   lead [regular]",
        "     + dig [regular]",
        "   -> send",
        "send [regular] Send it",
        "-> end",
    ]


def test_mermaid_has_each_step_edge_and_sub_agent():
    lines = {line.strip() for line in as_mermaid(small()).splitlines()}
    assert {'n0{{"mode<br>Which way?"}}:::routing', 'n3 -->|"no"| n2', "n4 -.- n5", "n1 --> n6", 'n6(["end"])'} <= lines


def test_a_users_text_stays_text():
    workflow = workflow_of([branch("s", {MARKUP: "a", "b": "end"}), work("a", title=MARKUP)])
    assert all(line.isprintable() for line in as_tree(workflow).split("\n"))
    assert as_mermaid(workflow).count("#34;#93;#60;b#62;#38;#96;#37;#37; #91;2J") == 2
    texts = [element.text for element in ElementTree.fromstring(as_svg(workflow)).iter(f"{SVG}text")]
    assert texts.count('"]<b>&`%% [2J') == 2


def test_an_empty_plan_is_drawn():
    workflow = workflow_of([])
    assert as_tree(workflow) == "(no steps)"
    assert as_mermaid(workflow).startswith("flowchart TD")
    assert list(ElementTree.fromstring(as_svg(workflow)).iter(f"{SVG}text")) == []


def test_each_route_has_its_own_lanes_and_the_join_is_below_them_all():
    workflow = workflow_of(six_routes())
    cells, graph = layout(graph_of(workflow), {}).cells, graph_of(workflow)
    members = [trace(graph, "mode", edge.target) - {"report", "notify"} for edge in graph.edges("mode")]
    routes = [[cells[step] for step in route] for route in members]
    assert all(max(left).column < min(right).column for left, right in pairwise(routes))
    assert cells["report"].row > max(cell.row for route in routes for cell in route)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(plans(max_steps=12, inputs=False))
def test_any_plan_shows_each_step_once_and_no_line_crosses_a_step(steps):
    workflow = workflow_of(steps)
    assert sorted(re.findall(r"(s\d+) \[", as_tree(workflow))) == sorted(step["id"] for step in steps)
    assert len(set(layout(graph_of(workflow), {}).cells.values())) == len(steps)
    picture = ElementTree.fromstring(as_svg(workflow))
    boxes = [
        [int(rect.get(key)) for key in ("x", "y", "width", "height")]
        for rect in picture.iter(f"{SVG}rect")
        if rect.get("width") == str(WIDTH)
    ]
    assert len(boxes) == len(steps)
    for line in picture.iter(f"{SVG}polyline"):
        points = [tuple(map(int, point.split(","))) for point in line.get("points").split()]
        assert all(0 < x < int(picture.get("width")) and 0 < y < int(picture.get("height")) for x, y in points)
        for (left, top), (right, bottom) in map(sorted, pairwise(points)):
            assert not any(left < x + w and x < right and top < y + h and y < bottom for x, y, w, h in boxes)
