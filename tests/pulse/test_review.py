import threading

import pytest

from support.model import Status, call
from support.plans import branch, routing, work
from support.pulse import (
    MENDED,
    TOTAL,
    asked_of,
    broken_sum,
    cast,
    code_of,
    findings,
    material,
    order,
    review,
    review_every_step,
    rewrite,
    role_of,
)
from support.schedules import DECISION
from support.site import eventually, save, script
from turnout.pulse import drift, roles
from turnout.store.home import Home

ROUTED = [routing("mode", {"a": "total", "b": "other"}), TOTAL | {"next_step_id": "end"}, script("other")]
ROUTE_CHECKS = ["route_structural_isolation", "route_eval_pairing"]
SCORE = 'Path("context_output.json").write_text((DB / "score").read_text())'


def gate_calls_for(*modules):
    return [call("record_pulse_worklist", due=dict.fromkeys(modules, "It is due."))]


def test_one_cause_is_one_finding_and_a_recurrence_reopens_it(site):
    flow = site.workflow([TOTAL])
    for amounts in (["1,200"], ["9,999", "4"], [None]):
        order(site, flow, *amounts)
    commas, nulls = review(site, flow).findings
    assert [(each.occurrences, each.step_id) for each in (commas, nulls)] == [(2, "total"), (1, "total")]

    site.api.call("dismiss_finding", finding_id=commas.id)
    assert [each.id for each in review(site, flow).findings] == [nulls.id]
    order(site, flow, "3,000")
    assert [(each.id, each.occurrences) for each in review(site, flow).findings] == [(commas.id, 3), (nulls.id, 1)]


def test_a_finding_closes_once_a_hand_edit_has_cured_it(site):
    flow = broken_sum(site)
    review(site, flow)
    save(flow / "learnings/total/main.py", MENDED)
    assert len(review(site, flow).findings) == 1
    order(site, flow, "1,200")
    assert review(site, flow).findings == []


def test_with_no_model_the_pass_says_what_did_not_run(site):
    flow = broken_sum(site)
    result = review(site, flow)
    assert (result.status, result.model_calls, len(result.reviewed_run_ids)) == ("completed", 0, 2)
    assert "drafted no fix" in result.notes[0]


def test_with_nothing_new_no_model_is_called(site, model):
    flow = broken_sum(site)
    cast(model)
    assert review(site, flow).model_calls == len(model.requests) > 0
    assert review(site, flow).model_calls == 0


def test_a_falling_score_is_filed_on_its_own_route(site):
    flow = site.workflow(ROUTED, evaluation=[{"id": "judge", "code": script("judge", code=SCORE)["code"]}])
    for route, score in [("a", 9)] * 3 + [("b", 2)] * 3 + [("a", 3)]:
        save(flow / "db/score", {"score": score, "max_score": 10})
        order(site, flow, "1", route_selections={"mode": route})
    review(site, flow)
    [finding] = findings(site, flow, "score_regression")
    assert (finding.routes, finding.occurrences) == ([("mode", "a")], 1)


def test_the_route_checks_are_filed_under_their_names_and_never_on_a_branch(site):
    def shared(switch):
        routes = switch("mode", {"a": "a", "b": "b", "c": "join"}, default_route_id="a")
        return [routes, script("a", "both"), script("b", "both"), script("both", "join"), script("join")]

    judge = {"id": "judge", "code": "", "applies_to_routes": [{"routing_step_id": "mode", "route_ids": ["a"]}]}
    flow = site.workflow(shared(routing), evaluation=[judge])
    found = {each.check_id: each for each in review(site, flow).findings}
    assert {name: each.step_id for name, each in found.items()} == dict.fromkeys(ROUTE_CHECKS, "mode")
    assert '"b"' in found["route_eval_pairing"].summary
    assert '"c"' in found["route_eval_pairing"].summary
    assert review(site, site.workflow(shared(branch), "other")).findings == []

    site.workflow(
        shared(routing),
        evaluation=[judge | {"applies_to_routes": [{"routing_step_id": "mode", "route_ids": ["a", "b", "c"]}]}],
    )
    assert [each.check_id for each in review(site, flow).findings] == ["route_structural_isolation"]


def test_reviewers_only_read_and_file_findings_on_the_route_of_their_evidence(site, model):
    flow = site.workflow(ROUTED)
    order(site, flow, "1", route_selections={"mode": "a"})
    run = order(site, flow, "1", route_selections={"mode": "b"})
    file = call("record_pulse_finding", check_id="no_output", summary="It writes nothing.", run_ids=[run.run_id])
    cast(model, gate=gate_calls_for("strategic"), strategic=[file, file, "Route b is idle."])

    result = review(site, flow)
    assert [(each.module, each.routes) for each in result.findings] == [("strategic", [("mode", "b")])]
    assert (result.results["strategic"], asked_of(model, "technical")) == ("Route b is idle.", [])
    tools = asked_of(model, "strategic")[0].tools
    assert [name for name in tools if not name.startswith(("get_", "list_", "read_", "check_", "record_"))] == []


def test_a_step_is_due_for_drift_review_when_new_edited_or_reviewed_under_older_rules(site, model, monkeypatch):
    def reviewed():
        model.requests.clear()
        assert review(site, flow).status == "completed"
        return {each["step_id"]: each["type"] for r in asked_of(model, "drift")[:1] for each in material(r)["steps"]}

    lead = work("lead", type="orchestrator", predefined_routes=[{"route_id": "dig", "sub_agent_step": script("dig")}])
    flow = site.workflow([lead])
    cast(model, gate=gate_calls_for("drift"), drift=review_every_step)
    assert reviewed() == {"lead": "orchestrator", "dig": "regular"}
    assert reviewed() == {}
    save(flow / "learnings/dig/main.py", "print('by hand')")
    assert "dig" in reviewed()
    monkeypatch.setattr(drift, "CONTRACT", drift.CONTRACT + 1)
    assert reviewed().keys() == {"lead", "dig"}


def test_a_reviewer_may_excuse_a_route_check_with_a_reason(site, model):
    judge = {"id": "judge", "code": "", "applies_to_routes": [{"routing_step_id": "mode", "route_ids": ["a"]}]}
    flow = site.workflow(ROUTED, evaluation=[judge])
    excused = {"route_eval_pairing": "Route b has no output to score."}
    excuse = call("record_plan_drift_review", step_id="mode", verdict="Sound.", excused=excused)
    cast(model, gate=gate_calls_for("drift"), drift=lambda r: "Done." if r.turn else [*review_every_step(r), excuse])

    assert review(site, flow).findings == review(site, flow).findings == []
    assert "no output to score" in findings(site, flow)[0].history[-1].text


@pytest.mark.parametrize("role", ["gate", "technical"])
def test_a_review_that_did_not_finish_is_incomplete_and_its_runs_stay_in_the_backlog(site, model, role):
    flow = site.workflow([TOTAL])
    order(site, flow, "1")
    cast(model, **{role: lambda request: Status(400, "The model is gone.")})
    result = review(site, flow)
    assert (
        result.status,
        result.reviewed_run_ids,
    ) == ("incomplete", [])

    cast(model)
    result = review(site, flow)
    assert (result.status, len(result.reviewed_run_ids)) == ("completed", 1)


def test_a_pass_is_bounded_in_calls_and_in_cost(site, model, monkeypatch):
    cast(model, fixer=lambda request: call("get_plan"))
    monkeypatch.setattr(roles, "MAX_MODEL_CALLS", 6)
    result = review(site, broken_sum(site))
    assert (result.status, result.model_calls) == ("incomplete", 6)

    monkeypatch.setattr(roles, "MAX_MODEL_CALLS", 1000)
    result = review(site, broken_sum(site, name="capped", manifest={"budget": {"pulse_usd": 0.04}}))
    assert (result.status, "pulse_usd" in result.problems[0]) == ("incomplete", True)
    assert 0 < result.usage.usd <= 0.04


def test_a_pass_is_billed_apart_and_to_no_route(site, model):
    flow = site.workflow(ROUTED)
    order(site, flow, "1,200", route_selections={"mode": "a"})
    cast(model)
    calls = review(site, flow).model_calls
    costs = site.json("costs", flow)
    assert [(row["phase"], row["calls"]) for row in costs["by_phase"]] == [("pulse", calls)]
    assert [row["route_id"] for row in costs["by_route"]] == [None]


def test_a_pass_holds_up_no_run_and_is_resumed_after_a_crash(site, model):
    flow, go_on = broken_sum(site), threading.Event()
    cast(model, fixer=lambda request: go_on.wait() and "Done." if request.turn else rewrite(MENDED))
    process = site.start("pulse", flow)
    eventually(lambda: len(asked_of(model, "fixer")) == 2)
    assert order(site, flow, "5").status == "completed"
    process.kill()
    process.wait()
    go_on.set()

    [cut_off] = site.api.call("get_pulse_state", workflow=flow).passes
    assert cut_off.status == "incomplete"
    earlier = len(model.requests)
    site.cli("resume", cut_off.pass_id)
    assert (code_of(flow), [role_of(each) for each in model.requests[earlier:]]) == (MENDED, ["fixer", "drift"])


def test_gates_prompt_does_not_grow_with_the_backlog(site, model):
    def prompt_size(name, count):
        flow = site.workflow([branch("decide", {"x": "end", "y": "end"}, default_route_id="x")], name)
        run_id, db = site.api.run(flow).run_id, Home(site.home).db
        row = dict(db.row("SELECT * FROM runs WHERE id = ?", [run_id]))
        copies = [row | {"id": f"{run_id}-{n}"} for n in range(count - 1)]
        with db.transaction():
            sql = f"INSERT INTO runs ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
            db.execute_many(sql, [list(copy.values()) for copy in copies])
        assert len(review(site, flow).reviewed_run_ids) == count
        return len(asked_of(model, "gate")[-1].prompts[0])

    cast(model, gate=gate_calls_for())
    assert prompt_size("large", 5000) < min(20_000, 1.2 * prompt_size("small", 50))


def test_gate_is_told_of_idle_runs_and_of_answers(site, model):
    flow = site.workflow([DECISION[0] | {"route_source": "human"}])
    run = site.api.run(flow)
    site.api.answer(run.questions[0].id, "no", note="Too long.")
    cast(model)
    review(site, flow)
    facts = material(asked_of(model, "gate")[0])
    assert facts["completed_without_doing_anything"] == [run.run_id]
    assert [each["note"] for each in facts["answered_questions"]] == ["Too long."]


def test_the_digest_has_entries_only_for_routes_with_evidence(site):
    publish = {"destinations": str(site.root / "www"), "targets": ["pulse"]}
    flow = site.workflow(ROUTED, manifest={"publish": publish})
    order(site, flow, "<script>", route_selections={"mode": "a"})
    review(site, flow)

    routes = site.json("activity", flow)["routes"]
    assert [(each["route_id"], each["pulse"] and each["pulse"]["status"]) for each in routes] == [
        ("a", "attention"),
        ("b", None),
    ]
    [page] = site.root.glob("www/*/pulse/index.html")
    assert "&lt;script&gt;" in page.read_text()
