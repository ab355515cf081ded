"""The analyses never list paths. These tests do, on small plans, and expect the same answers."""

from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from support.plans import every_step, inner_lists, moves, nested_plans, plans, selections_for, workflow_of
from turnout.workflow.checks import blocking, check
from turnout.workflow.decisions import guarded
from turnout.workflow.graph import graph_of
from turnout.workflow.scene import scene

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def paths(links, path, barred=None):
    """Every path that repeats no step."""
    yield path
    for target, _ in links[path[-1]]:
        if target not in path and target != barred:
            yield from paths(links, [*path, target], barred)


def reached(links, start="s0", barred=None):
    return set() if start == barred else {path[-1] for path in paths(links, [start], barred)}


def falls(steps, links, switches):
    ids = [step["id"] for step in steps]
    return {
        step
        for index, switch in enumerate(steps)
        if switch["id"] in switches
        for entry, _ in links[switch["id"]]
        for step in reached(links, entry, barred=switch["id"])
        for target, implicit in links[step]
        if implicit and target != entry and target in ids[index + 1 :]
        if target in [route["next_step_id"] for route in switch.get("routes", [])]
    }


def supply(steps, links):
    """The faults of each dependency. Its supplier may come round a loop, so two paths are put end to end."""
    for step in (step for step in steps if step["id"] in reached(links)):
        for name in step["context_dependencies"]:
            suppliers = {s["id"] for s in steps if name in s.get("context_output", []) or name == f"{s['id']}/out.txt"}
            after = {to for supplier in suppliers & reached(links) for to, _ in links[supplier]}
            if not any(step["id"] in reached(links, start) for start in after):
                yield "missing-input", step["id"]
            elif any(path[-1] == step["id"] and suppliers.isdisjoint(path[:-1]) for path in paths(links, ["s0"])):
                yield "input-on-some-paths", step["id"]


def stuck(links):
    return {step for step in reached(links) if "end" not in reached(links, step)}


def on(findings, code):
    return {finding.step_id for finding in findings if finding.code == code}


@seeded
@given(plans())
def test_check_agrees_with_listing_every_path(steps):
    links, findings = moves(steps), check(workflow_of(steps), secrets=())
    assert on(findings, "fall-through") == falls(steps, links, links)
    assert on(findings, "unreachable") == links.keys() - reached(links) - {"end"}
    assert sorted((f.code, f.step_id) for f in findings if "input" in f.code) == sorted(supply(steps, links))
    assert {step for step in stuck(links) if reached(links, step) & on(findings, "no-exit")} == stuck(links)
    assert on(findings, "no-exit") <= stuck(links)


@seeded
@given(plans(), st.data())
def test_a_run_is_refused_for_exactly_the_errors_on_its_paths(steps, data):
    selections, workflow = data.draw(selections_for(steps)), workflow_of(steps)
    links = moves(steps, selections)
    visited, findings = reached(links), blocking(workflow, selections=selections, secrets=(), variables=())
    missing = {step for code, step in supply(steps, moves(steps)) if code == "missing-input"}
    assert graph_of(workflow).reachable(selections) == visited - {"end"}
    assert on(findings, "fall-through") == falls(steps, links, visited)
    assert on(findings, "missing-input") == missing & visited
    assert bool(on(findings, "no-exit")) == bool(stuck(moves(steps)) & visited)
    errors = {(f.code, f.step_id) for f in check(workflow, secrets=()) if f.severity == "error"}
    assert {(f.code, f.step_id) for f in findings} <= errors


@seeded
@given(plans(loops=False, inputs=False))
def test_where_every_path_from_a_switch_shares_a_step_the_first_is_its_join(steps):
    links, graph = moves(steps), graph_of(workflow_of(steps))
    for switch in (step for step in steps if "routes" in step and step["id"] in reached(links)):
        whole = [path[1:-1] for path in paths(links, [switch["id"]]) if path[-1] == "end"]
        if shared := [step for step in whole[0] if all(step in path for path in whole)]:
            assert graph.join(switch["id"]) == shared[0]


@seeded
@given(plans(loops=False, inputs=False, questions=False))
def test_a_routing_step_whose_routes_join_has_a_shared_interior_exactly_when_two_of_them_overlap(steps):
    links, workflow = moves(steps), workflow_of(steps)
    warnings = [finding for finding in check(workflow, secrets=()) if finding.code == "shared-interior"]
    for router in (step for step in steps if step["type"] == "routing" and step["id"] in reached(links)):
        whole = [path[1:-1] for path in paths(links, [router["id"]]) if path[-1] == "end"]
        if shared := [step for step in whole[0] if all(step in path for path in whole)]:
            routes = [reached(links, route["next_step_id"], barred=shared[0]) for route in router["routes"]]
            overlap = {step for left, right in combinations(routes, 2) for step in left & right}
            reported = {finding.step_id for finding in warnings if f'of "{router["id"]}"' in finding.message}
            assert reported <= overlap
            assert bool(reported) == bool(overlap)


@seeded
@given(plans(inputs=False))
def test_a_step_is_guarded_exactly_when_every_path_to_it_passes_a_decision(steps):
    links, questions = moves(steps), {step["id"] for step in steps if step["type"] == "human_input"}
    free = {path[-1] for path in paths(links, ["s0"]) if questions.isdisjoint(path[:-1])}
    assert guarded(graph_of(workflow_of(steps))) == reached(links) - free - {"end"}


def simulate(steps, start, seen):
    """Follow every run of these steps. `seen` gets each set of files that a step can meet. Returns the last sets."""
    by_id, links, ends = {step["id"]: step for step in steps}, moves(steps), set()
    states = [(steps[0]["id"], start)]
    for name, files in states:
        if name == "end":
            ends.add(files)
            continue
        step = by_id[name]
        seen.setdefault(name, set()).add(files)
        results = {files | set(step.get("context_output", []))}
        for inner in inner_lists(step):
            if step["type"] == "for_each":
                simulate(inner, files | {"item.json"}, seen)
            else:  # A branch with no exit is an error of its own, and brings nothing.
                brought = simulate(inner, files, seen) or {files}
                results = {result | (more - {"error.json"}) for result in results for more in brought}
        onward = [(target, result) for target, _ in links[name] for result in results]
        onward += [(step["on_failure_step_id"], files | {"error.json"})] if step["on_failure_step_id"] else []
        states += [state for state in dict.fromkeys(onward) if state not in states]
    return ends


@seeded
@given(nested_plans())
def test_check_agrees_with_following_every_run_through_batches_branches_and_failures(steps):
    workflow, seen = workflow_of(steps), {}
    simulate(steps, frozenset(), seen)
    expected = [
        ("input-on-some-paths" if any(name in files for files in seen[step["id"]]) else "missing-input", step["id"])
        for step in every_step(steps)
        for name in step.get("context_dependencies", [])
        if not all(name in files for files in seen.get(step["id"], []))
    ]
    findings = [(f.code, f.step_id) for f in check(workflow, secrets=())]
    assert graph_of(workflow).reachable({}) == seen.keys()
    assert sorted(f for f in findings if f[0] in ("missing-input", "input-on-some-paths")) == sorted(expected)


@seeded
@given(nested_plans())
def test_failure_paths_move_no_join(steps):
    plain = graph_of(workflow_of([step | {"on_failure_step_id": None} for step in steps]))
    graph = graph_of(workflow_of(steps))
    assert all(graph.join(step) == plain.join(step) for step in plain.reached_from)


@settings(seeded, max_examples=150)
@given(nested_plans())
def test_inner_steps_are_drawn_inside_their_step_and_no_line_crosses_another_step(steps):
    graph = graph_of(workflow_of(steps))
    drawn = scene(graph, lambda _: 50)

    def overlap(a, b):
        return all(a[axis] < b[axis] + b[axis + 2] and b[axis] < a[axis] + a[axis + 2] for axis in (0, 1))

    def around(step):
        return {container.id for container in graph.containers(step)}

    for (first, a), (second, b) in combinations(drawn.boxes.items(), 2):
        assert overlap(a, b) == (first in around(second))
    for line in drawn.lines:
        for (x, y), (to_x, to_y) in pairwise(line.points):
            segment = (min(x, to_x), min(y, to_y), abs(x - to_x), abs(y - to_y))
            assert {step for step, box in drawn.boxes.items() if overlap(segment, box)} == around(line.link.source)
