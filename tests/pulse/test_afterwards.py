"""What becomes of a finding once its pass is over, or was cut off."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.model import call
from support.plans import ask, routing
from support.pulse import MENDED, SUM, TOTAL, broken_sum, cast, code_of, findings, order, review, rewrite
from support.schedules import START, schedule, scheduled, scheduler
from support.site import save, script
from turnout.pulse import auto_close, baselines, fixes

SCORE = 'Path("context_output.json").write_text((DB / "score").read_text())'
JUDGE = {"id": "judge", "code": script("judge", code=SCORE)["code"]}
OUTAGE = """
import socket
socket.socket().close()
assert not (DB / "outage").exists(), "The service is down."
"""


def fixed(site, model, steps, **options):
    """A workflow whose fix awaits verification, and a Fixer that does nothing more."""
    flow = site.workflow(steps, **options)
    order(site, flow, "1,200")
    cast(model, fixer=rewrite(MENDED))
    assert review(site, flow).findings[0].status == "awaiting_verification"
    cast(model)
    return flow


def statuses(site, flow):
    review(site, flow)
    return [each.status for each in findings(site, flow)]


def test_a_failure_that_the_old_script_has_too_does_not_revert_a_fix(site, model):
    flow = fixed(site, model, [TOTAL])
    assert order(site, flow, None).status == "failed"
    assert (statuses(site, flow), code_of(flow)) == (["awaiting_verification", "open"], MENDED)


def test_a_later_steps_outage_does_not_revert_a_fix(site, model):
    flow = fixed(site, model, [TOTAL, script("post", code=OUTAGE)])
    save(flow / "db/outage", "")
    assert order(site, flow, "5").status == "failed"
    assert (statuses(site, flow), code_of(flow)) == (["awaiting_verification", "open"], MENDED)


def test_a_run_whose_evaluator_has_broken_since_does_not_bear_a_fix_out(site, model):
    flow = fixed(site, model, [TOTAL], evaluation=[JUDGE], files={"db/score": {"score": 1, "max_score": 1}})
    (flow / "db/score").unlink()
    assert order(site, flow, "5").status == "completed"
    assert (statuses(site, flow), code_of(flow)) == (["open", "open"], SUM)


def test_a_failure_that_is_on_file_asks_for_no_pass_while_a_fix_is_watched(site, model):
    flow = fixed(site, model, [TOTAL], manifest={"schedules": [schedule()]})
    order(site, flow, None)
    review(site, flow)
    site.api.call("trigger_schedule", workflow=flow, id="hourly")
    assert site.api.call("get_pulse_state", workflow=flow).requested_because is None


@pytest.mark.parametrize("written", [False, True], ids=["before the edit", "after the edit"])
def test_a_new_pass_settles_the_fix_of_one_that_was_cut_off(site, model, monkeypatch, written):
    class CutOff(BaseException):
        pass

    def cut_off(*arguments):
        if written:
            write(*arguments)
        raise CutOff

    flow, write = broken_sum(site), fixes.Author.write
    cast(model, fixer=rewrite(MENDED))
    with monkeypatch.context() as patch:
        patch.setattr(fixes.Author, "write", cut_off)
        with pytest.raises(CutOff):
            review(site, flow)
    [interrupted] = site.api.call("get_pulse_state", workflow=flow).passes

    [finding] = review(site, flow).findings
    assert (finding.status, code_of(flow)) == ("awaiting_verification", MENDED)
    site.api.call("revert_fix", finding_id=finding.id)
    site.api.resume(interrupted.pass_id)
    assert (findings(site, flow)[0].status, code_of(flow)) == ("open", SUM)


def test_a_run_from_before_the_fix_that_fails_late_reopens_nothing(site, model):
    flow = site.workflow([ask("go"), TOTAL])
    waiting = order(site, flow, "1,200")
    order(site, flow, "1,200", human_inputs={"go": "yes"})
    cast(model, fixer=rewrite(MENDED))
    review(site, flow)
    order(site, flow, "1,200", human_inputs={"go": "yes"})
    assert statuses(site, flow) == ["resolved"]

    assert site.api.answer(waiting.questions[0].id, "yes").status == "failed"
    assert statuses(site, flow) == ["resolved"]


def test_of_two_passes_at_once_one_reviews_and_fixes(site, model):
    flow = broken_sum(site)
    cast(model, fixer=rewrite(MENDED))
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: review(site, flow), range(2)))
    assert sorted((len(each.reviewed_run_ids), each.model_calls > 0) for each in results) == [(0, False), (2, True)]
    assert len(site.api.call("get_changelog", workflow=flow).entries) == 1


def test_a_fixer_that_gets_nowhere_is_not_called_again_with_nothing_new(site, model):
    flow = broken_sum(site)
    cast(model, fixer=["It is beyond me.\nSTATUS: FAILED"])
    assert review(site, flow).status == "incomplete"
    assert review(site, flow).model_calls == 0


def test_a_fix_that_went_stale_is_drafted_again_by_the_next_pass(site, model):
    flow = broken_sum(site, manifest={"oversight_mode": "manual"})
    cast(model, fixer=rewrite(MENDED))
    [finding] = review(site, flow).findings
    save(flow / "learnings/total/main.py", SUM + "# mine\n")
    cast(model, gate=[call("record_pulse_worklist", due={})])
    review(site, flow)
    assert site.api.answer(finding.fix.question_id, "approve").status == "failed"

    cast(model, fixer=rewrite(MENDED))
    assert review(site, flow).findings[0].status == "awaiting_approval"


def test_an_edit_of_another_step_closes_no_failure(site):
    flow = site.workflow([TOTAL, script("post")])
    order(site, flow, "1,200")
    save(flow / "learnings/post/main.py", "pass")
    order(site, flow, "1")
    assert statuses(site, flow) == ["open"]


def test_a_failure_ahead_of_the_routing_step_can_close(site):
    flow = site.workflow([TOTAL, routing("mode", {"a": "end", "b": "end"}, default_route_id="a")])
    order(site, flow, "1,200")
    save(flow / "learnings/total/main.py", MENDED)
    order(site, flow, "1,200")
    review(site, flow)
    assert findings(site, flow, "run_failure")[0].status == "resolved"


def test_a_failure_that_waited_in_the_backlog_reopens_its_finding(site, monkeypatch):
    monkeypatch.setattr("turnout.pulse.review.MAX_RUNS_PER_PASS", 1)
    monkeypatch.setattr(auto_close, "CLEAN_RUNS", 1)
    flow = site.workflow([TOTAL])
    for amount in ("1,200", "1", "2,400"):
        order(site, flow, amount)
    assert "2 more runs" in review(site, flow).notes[-1]
    assert review(site, flow).requested_because == "2 more runs wait for the next pass."
    assert statuses(site, flow) == ["open"]


def test_a_regression_that_lasts_is_not_closed_for_having_become_usual(site, monkeypatch):
    def score(value, times):
        save(flow / "db/score", {"score": value, "max_score": 10})
        for _ in range(times):
            site.api.run(flow)
        return statuses(site, flow)

    monkeypatch.setattr(baselines, "SAMPLE", 3)
    monkeypatch.setattr(auto_close, "CLEAN_RUNS", 1)
    flow = site.workflow([script("work")], evaluation=[JUDGE])
    assert [score(9, 3), score(2, 2), score(2, 1), score(9, 1)] == [[], ["open"], ["open"], ["resolved"]]


def test_a_request_whose_pass_cannot_start_is_not_fired_at_every_tick(site):
    flow = scheduled(site, schedule())
    ticking = scheduler(site)
    save(flow / "runs", "A file, where the pass needs a folder.")
    site.api.call("record_pulse_fast_request", workflow=flow, reason="Now.")
    ticking.tick(START + 1)
    [queued] = site.api.call("get_pulse_state", workflow=flow).passes
    assert site.api.resume(queued.pass_id).status == "failed"
    ticking.tick(START + 2)
    assert len(site.api.call("get_pulse_state", workflow=flow).passes) == 1

    site.api.call("record_pulse_fast_request", workflow=flow, reason="Again.")
    ticking.tick(START + 3)
    assert len(site.api.call("get_pulse_state", workflow=flow).passes) == 2


def test_a_restored_workflow_has_its_findings_and_no_backlog(site, fresh, tmp_path):
    flow = scheduled(site, schedule(), steps=[TOTAL])
    save(flow / "db/orders.json", ["1,200"])
    site.api.call("trigger_schedule", workflow=flow, id="hourly")
    [finding] = review(site, flow).findings

    copy = tmp_path / "copy"
    fresh.call("restore_workflow", workflow="flow", folder=str(copy), source=str(site.home / "backups"))
    state = fresh.call("get_pulse_state", workflow=copy)
    assert ([each.id for each in state.findings], state.backlog) == ([finding.id], 0)
