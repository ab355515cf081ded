"""Checks and drawings of failure paths, batches, parallel branches and called workflows."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.plans import ask, branch, calling, for_each, nightly_invoices, parallel, work, workflow_of
from support.schedules import schedule
from support.site import script, trail
from turnout.errors import Refusal
from turnout.workflow.checks import blocking, check
from turnout.workflow.drawing import as_mermaid, as_tree
from turnout.workflow.svg import as_svg

PLAN = "planning/plan.json"


def planned(steps, **fields):
    return workflow_of([], files={PLAN: {"steps": steps} | fields})


def reads(id, *names, **fields):
    return work(id, context_dependencies=names, **fields)


def writes(id, name="x.json", **fields):
    return work(id, context_output=name, **fields)


def nest(depth):
    return [for_each(f"level-{depth}", nest(depth - 1))] if depth else [work("leaf")]


@pytest.mark.parametrize(
    "plan",
    [
        nightly_invoices(),
        {"steps": nest(5)},
        {"steps": [reads("a", "given.csv", "payload.json")], "inputs": ["given.csv"]},
        {"steps": [for_each("b", [reads("a", "{{.path}}", description="{{.name}} {{ITEM_KEY}}")], items_glob="in/*")]},
        {"steps": [writes("w"), for_each("b", [parallel("p", left=[reads("a", "x.json", "item.json")])])]},
        {"steps": [parallel("p", left=[writes("l")], right=[writes("r")]), reads("a", "l/x.json")]},
        {"steps": [parallel("p", left=[writes("l")], right=[writes("r")]), writes("w"), reads("a", "x.json")]},
    ],
)
def test_a_sound_plan_has_no_findings(plan):
    assert check(planned(**plan), secrets=()) == []


@pytest.mark.parametrize(
    ("steps", "code", "words"),
    [
        ([work("w"), for_each("b", [work("i"), reads("a", "x.json")])], "missing-input", "(w -> b -> i -> a)"),
        ([for_each("b", [writes("w")]), reads("a", "x.json")], "missing-input", "Read results.json"),
        ([parallel("p", left=[writes("w")], right=[reads("a", "x.json")])], "missing-input", 'after "w"'),
        ([writes("w", to="end", on_failure_step_id="a"), reads("a", "x.json")], "missing-input", '"w" has failed'),
        ([reads("a", "item.json")], "missing-input", "only inside a for_each"),
        ([for_each("b", [reads("a", "{{.path}}")])], "missing-input", "that has items_glob"),
        ([for_each("a", [work("i")], items_file="rows.csv")], "missing-input", "correct items_file"),
        ([parallel("p", l=[writes("l")], r=[writes("r")]), reads("a", "x.json")], "ambiguous-input", '"l/x.json"'),
        ([for_each("a", [work("i")], items_path="$[")], "bad-items", "not a valid JSONPath"),
        ([for_each("b", [work("a", "a")])], "no-exit", "a -> a"),
        ([for_each("b", [branch("s", ["a", "c"]), work("a"), work("c")])], "fall-through", "s -> a -> c"),
        ([work("a", description="{{ITEM_KEY}}")], "unknown-variable", "only inside a for_each"),
        ([{"type": "wait", "id": "a", "until": "{{WHEN}}"}], "unknown-variable", "{{WHEN}}"),
        ([{"type": "wait", "id": "a", "until": "{{.due}}"}], "unknown-column", "{{.due}}"),
        (
            [parallel("p", left=[ask("q", variable_name="WHO")]), work("a", description="{{WHO}}")],
            "unknown-variable",
            "{{WHO}}",
        ),
        (
            [work("w", predefined_routes=[{"route_id": "a", "sub_agent_step": work("a", on_failure_step_id="end")}])],
            "invalid-file",
            "is a sub-agent",
        ),
    ],
)
def test_a_fault_is_reported_on_its_step_and_refuses_the_run(steps, code, words):
    workflow = planned(steps)
    [found] = check(workflow, secrets=())
    assert (found.code, found.step_id) == (code, "a")
    assert words in found.message
    assert blocking(workflow, selections={}, secrets=(), variables=()) == [found]


def test_depth_a_fall_into_the_handler_and_a_stray_field_are_reported():
    def found(steps, **fields):
        return [(each.code, each.severity, each.step_id) for each in check(planned(steps, **fields), secrets=())]

    assert found(nest(6)) == [("nesting-too-deep", "error", "level-1")]
    assert found([work("a"), work("alert")], on_failure_step_id="alert") == [("fall-through", "error", "a")]
    assert found([work("a", description="{{.State}}")]) == [("field-outside-batch", "warning", "a")]
    handled = [writes("w"), work("b", "end"), reads("alert", "x.json")]
    assert found(handled, on_failure_step_id="alert") == [("input-on-some-paths", "warning", "alert")]


def test_a_fault_inside_a_batch_refuses_only_the_runs_that_can_reach_it():
    inner = [branch("s", {"safe": "end", "risky": "a"}), work("a")]
    workflow = workflow_of([for_each("b", inner)], configs={"a": {"selected_secrets": ["KEY"]}})
    assert [each.code for each in blocking(workflow, selections={}, secrets=(), variables=())] == ["missing-secret"]
    assert blocking(workflow, selections={"s": "safe"}, secrets=(), variables=()) == []


def test_a_bad_call_is_reported_and_refuses_the_run_before_its_first_step(site):
    approve = branch("ok", {"yes": "end", "no": "end"}, route_source="human")
    site.workflow([], "child", files={PLAN: {"steps": [writes("w", "out.json"), approve], "inputs": ["in.json"]}})
    site.workflow([calling("back", "../flow")], "loop")
    site.workflow([work("w")], "locked", configs={"w": {"selected_secrets": ["KEY"]}})
    site.workflow(nest(5), "deep")
    given = {"context_dependencies": ["db/in.json"]}
    for call, code, words in [
        (calling("c", "nowhere"), "no-workflow", '"nowhere"'),
        (calling("c", "."), "recursive-workflow", "flow -> flow"),
        (calling("c", "../loop"), "recursive-workflow", "flow -> loop -> flow"),
        (calling("c", "../deep"), "nesting-too-deep", "flow -> deep"),
        (calling("c", "../locked"), "missing-secret", "KEY"),
        (calling("c", "../child"), "missing-input", 'its input "in.json"'),
        (calling("c", "../child", context_dependencies=["db/in.json", "payload.json"]), "missing-input", "no such"),
        (calling("c", "../child", context_output="ot.json", **given), "missing-output", '"out.json"'),
        (calling("c", "../child", route_selections={"ok": "yes"}, **given), "needs-person", "a person's decision"),
    ]:
        flow = site.workflow([script("first"), call], files={"db/in.json": "1"})
        [found] = site.api.check(flow).findings
        assert (found.code, found.step_id) == (code, "c")
        assert words in found.message
        with pytest.raises(Refusal) as caught:
            site.api.run(flow)
        assert (caught.value.code, trail(flow)) == (code, [])


def test_a_schedule_is_warned_of_a_question_in_a_batch_or_in_a_called_workflow(site):
    site.workflow([ask("inner")], "child")
    steps = [calling("c", "../child"), for_each("b", [ask("q")])]
    flow = site.workflow(steps, manifest={"schedules": [schedule()]})
    assert {(f.code, f.step_id) for f in site.api.check(flow).findings} == {("unattended-question", s) for s in "cq"}
    flow = site.workflow(steps, manifest={"schedules": [schedule(wait_for_human=True)]})
    assert site.api.check(flow).findings == []


def test_a_schedule_cannot_start_a_plan_that_has_inputs():
    files = {PLAN: {"steps": [work("a")], "inputs": ["in.json"]}, "workflow.json": {"schedules": [schedule()]}}
    assert [found.code for found in check(workflow_of([], files=files), secrets=())] == ["broken-schedule"]


def test_the_manuals_example_asks_about_each_row_once_and_then_waits(site):
    page = (Path(__file__).parents[2] / "docs/batches.md").read_text()
    files = {f"learnings/{name}/main.py": "" for name in ("post", "report", "alert")}
    files |= {PLAN: page.split("```json")[1].split("```")[0], "invoices.csv": "number;supplier;amount\r\n7;Jo;1,50\r\n"}
    flow = site.workflow([], files=files)
    assert site.api.check(flow).findings == []
    [question] = site.api.run(flow).questions
    assert site.api.run(flow).questions == []
    assert "Pay 1,50 to Jo?" in vars(question).values()
    assert site.api.answer(question.id, "pay").status == "waiting"


def test_every_drawing_shows_inner_steps_and_failure_paths():
    workflow = planned(**nightly_invoices())
    assert as_tree(workflow).splitlines()[:14] == [
        "fetch [regular]",
        "├─ on failure",
        "│  cached [regular]",
        "│  -> invoices",
        "-> invoices",
        "invoices [for_each] For each of found.json",
        "  ┌ each item",
        "  │ read [regular] Read the invoice",
        "  │ approve [branch] Post it?",
        "  │ ├─ yes",
        "  │ │  post [regular, 3 attempts]",
        "  │ │  ├─ on failure",
        "  │ │  │  park [regular]",
        "  │ │  │  -> end",
    ]
    assert "alert [regular]  (on any failure)" in as_tree(workflow)
    chart = as_mermaid(workflow)
    assert (chart.count("subgraph"), chart.count("\n    end\n"), chart.count('-.->|"on failure"|')) == (3, 3, 2)
    texts = set(ElementTree.fromstring(as_svg(workflow)).itertext())
    assert texts >= {*workflow.plan.by_id, "each item", "sales", "tax", "on failure", "on any failure"}
