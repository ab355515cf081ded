import gc
import weakref

from support.plans import ask, branch, six_routes, work, workflow_of
from turnout.workflow.checks import check
from turnout.workflow.drawing import as_tree
from turnout.workflow.graph import Edge, graph_of
from turnout.workflow.layout import layout


def test_edges_say_what_takes_them_and_whether_anything_names_the_target():
    steps = [work("a"), ask("q", response_type="yesno", if_no_next_step_id="a"), branch("s", {"x": "a", "y": "end"})]
    graph = graph_of(workflow_of(steps))
    assert graph.edges("a") == [Edge("q", implicit=True)]
    assert graph.edges("q") == [Edge("s", "yes", implicit=True), Edge("a", "no")]
    assert graph.edges("s") == [Edge("a", "x"), Edge("end", "y")]


def test_a_selection_narrows_what_is_reachable_and_sub_agents_come_with_their_parent():
    graph = graph_of(workflow_of(six_routes()))
    assert graph.reachable({"mode": "research"}) == {"classify", "mode", "lead", "search", "verify", "report", "notify"}


def test_a_loop_or_an_early_end_inside_one_route_leaves_the_join_in_place():
    graph = graph_of(workflow_of(six_routes()))
    joins = [graph.join(name) for name in ("mode", "found", "severity", "approval")]
    assert joins == ["report", "summarise", "record", None]


def test_routes_that_meet_and_then_start_again_join_where_they_meet():
    graph = graph_of(workflow_of([branch("s", ["a", "b", "end"]), work("a", "z"), work("b", "z"), work("z", "s")]))
    assert graph.join("s") == "z"


def test_a_nest_far_deeper_than_the_stack_is_checked_and_drawn():
    depth = 2000
    forks = [branch(f"s{n}", [f"s{n + 1}", f"j{n}"]) for n in range(depth)]
    joins = [work(f"j{n}", f"j{n - 1}" if n else "end") for n in reversed(range(depth))]
    workflow = workflow_of([*forks, work(f"s{depth}", f"j{depth - 1}"), *joins])
    assert check(workflow, secrets=()) == []
    assert graph_of(workflow).join("s0") == "j0"
    assert len(as_tree(workflow)) < 1000 * depth
    assert layout(graph_of(workflow), {}).columns == 2 * (depth + 1) + 1


def test_old_revisions_of_a_large_plan_are_let_go():
    def revision(number):
        workflow = workflow_of([work("only", description=f"{number:<2000000}.")])
        assert check(workflow, secrets=()) == []
        return weakref.ref(graph_of(workflow))

    graphs = [revision(number) for number in range(10)]
    gc.collect()
    assert (graphs[0](), graphs[-1]() is not None) == (None, True)
