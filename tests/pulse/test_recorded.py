"""Pulse on workflows that call an API. The workflows and the shop are those of the benchmark."""

import threading
from dataclasses import replace

import pytest

from benchmarks.pulse import jobs
from benchmarks.pulse.scenarios import FAULTS, RIGHT, WRONG_KINDS
from benchmarks.pulse.trials import STAND_IN, applies_unasked, bench_for, of_fault
from support.model import call
from support.pulse import MENDED, SUM, asked_of, broken_sum, cast, code_of, findings, order, review, rewrite, try_draft
from support.site import eventually

BY_NAME = {fault.name: fault for fault in FAULTS}


def spoiled(bench, name):
    BY_NAME[name].spoil(day := bench.day())
    return day


def closed_too(bench):
    return bench.turnout.call("get_pulse_state", workflow=bench.flow, include_closed=True).findings


def test_the_fixer_sees_why_each_wrong_fix_is_rejected_and_then_proves_the_right_one():
    outcome = of_fault(BY_NAME["thousands-separator"])
    verdicts = {kind: text.split()[0] for kind, text in outcome.verdicts.items()}
    assert verdicts == dict.fromkeys(WRONG_KINDS, "rejected") | {RIGHT: "proved"}
    assert "no longer sends POST /reports" in outcome.verdicts["a skipped write"]
    assert outcome.right_afterwards
    assert outcome.request_sizes[0] < 25_000


def test_a_script_that_cannot_be_replayed_to_its_end_is_not_applied_even_when_autonomous():
    assert not applies_unasked(BY_NAME["before-the-last-page"], "a constant")


def test_a_wrong_result_is_found_by_code_and_its_fix_waits_with_a_stricter_gate():
    fault = BY_NAME["renamed-list"]
    with bench_for(fault.name, fault.job) as bench:
        for day in (bench.day(), bench.day(), bench.day(), spoiled(bench, fault.name)):
            bench.run(day)
        [finding] = bench.review()
        assert (finding.check_id, "$.total in report.json is 0" in finding.summary) == ("unusual_result", True)

        script, gate = fault.drafts[RIGHT]
        bench.model.drafts = [[script], [gate]]
        [finding] = bench.review(STAND_IN)
        assert "only a stricter gate" in bench.model.verdicts[0]
        assert finding.fix.verdict == "proved", finding.fix.proof
        assert (finding.fix.state, bench.has_changed()) == ("awaiting_approval", False)
        assert finding.fix.wrong_run_ids == [finding.evidence[0].run_id]
        assert '-  "total": 0' in finding.fix.outputs_diff


def test_an_outage_closes_as_transient_and_one_that_keeps_coming_back_gets_a_retry():
    with bench_for("outages", jobs.SALES) as bench:

        def outage_and_recovery():
            bench.run(replace(bench.day(), read_status=503))
            bench.run(bench.day())

        outage_and_recovery()
        assert (bench.review(STAND_IN), bench.model.verdicts) == ([], [])
        assert "transient" in closed_too(bench)[0].history[-1].text

        outage_and_recovery()
        outage_and_recovery()
        [finding] = bench.review()
        assert (finding.check_id, finding.status, '"retry"' in finding.fix.diff) == (
            "outage",
            "awaiting_approval",
            True,
        )


@pytest.mark.parametrize("name", ["item-of-a-batch", "allowed-failure"])
def test_a_failed_item_is_filed_and_fixed_under_its_inner_step(name):
    fault = BY_NAME[name]
    with bench_for(name, fault.job) as bench:
        bench.run(bench.day())
        bench.run(day := spoiled(bench, name))
        bench.model.drafts = [fault.drafts[RIGHT]]
        [finding] = bench.review(STAND_IN)
        [evidence] = finding.evidence
        child = bench.turnout.call("get_run", run_id=evidence.child_run_id)
        assert (finding.step_id, child.status, child.parent_run_id) == ("report", "failed", evidence.run_id)
        assert (finding.fix.verdict, finding.fix.state) == ("proved", "applied")
        assert bench.run(day)
        assert closed_too(bench)[0].fix.state == "verified"


def test_a_fix_is_judged_by_the_next_run_and_says_where_it_stands(site, model):
    flow = broken_sum(site)
    cast(model, fixer=[try_draft(*rewrite(MENDED))])
    result = review(site, flow)
    assert (result.model_calls, result.findings[0].fix.state) == (2, "applied")
    assert "now reads both" in asked_of(model, "drift")[0].last

    order(site, flow, 5)  # A number has no .replace, and the old script took it.
    [finding] = findings(site, flow)
    assert (finding.status, finding.fix.state, code_of(flow)) == ("open", "reverted", SUM)


def test_the_fixer_can_ask_a_person_and_is_given_the_answer(site, model):
    flow = broken_sum(site)
    cast(model, fixer=[call("ask_person", question="Is the comma a decimal mark?")])
    [finding] = review(site, flow).findings
    [question] = site.api.questions().questions
    assert (question.id, question.question) == (finding.question.id, "Is the comma a decimal mark?")

    site.api.answer(question.id, "It separates thousands.")
    cast(model)
    assert review(site, flow).findings[0].question is None
    assert "It separates thousands." in asked_of(model, "fixer")[-1].prompts[0]


def test_a_pass_whose_model_hangs_says_so_and_can_be_cancelled(site, model):
    flow, released = broken_sum(site), threading.Event()
    cast(model, fixer=lambda request: released.wait() and "Done.")
    process = site.start("pulse", flow)
    try:
        eventually(lambda: asked_of(model, "fixer"))
        [running] = site.api.call("get_pulse_state", workflow=flow).passes
        assert running.waiting_for.model
        site.api.call("cancel_run", run_id=running.pass_id)
        process.wait(60)
    finally:
        released.set()
    [ended] = site.api.call("get_pulse_state", workflow=flow).passes
    assert (ended.status, ended.waiting_for, ended.problems) == ("incomplete", None, ["The pass was cancelled."])
