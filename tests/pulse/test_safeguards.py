"""What must not be proved, and what must not be applied with no person."""

import pytest

from support.model import call
from support.plans import branch, work
from support.pulse import GATE, MENDED, SUM, TOTAL, broken_sum, cast, code_of, order, review, rewrite
from support.site import agent, save, script

AUTONOMOUS = {"oversight_mode": "autonomous"}
TOKEN = "a-long-secret-value"


def judge(score):
    written = f'{{"score": {score}, "max_score": 10}}'
    code = f'RUN = Path(os.environ["TARGET_RUN_PATH"])\nPath("context_output.json").write_text(json.dumps({written}))'
    return {"id": "judge", "code": "import json, os\nfrom pathlib import Path\n" + code}


@pytest.mark.parametrize(
    ("gate", "evaluation"),
    [
        ({"db": [{"sql": "SELECT 1", "min_rows": 1}]}, []),
        ({"files": [{"file_name": "total.json", "json_checks": [{"path": "$.error", "must_exist": False}]}]}, []),
        (None, [judge(10)]),
    ],
    ids=["a database that passes anyway", "an optional field", "an evaluation of something else"],
)
def test_a_check_that_says_nothing_of_the_steps_work_proves_nothing(site, model, gate, evaluation):
    flow = broken_sum(site, TOTAL | {"validation_schema": gate}, evaluation=evaluation)
    cast(model, fixer=rewrite(MENDED))
    assert (review(site, flow).findings[0].fix.verdict, code_of(flow)) == ("unproved", SUM)


def test_a_random_id_in_good_runs_does_not_hide_harm_to_them(site, model):
    stamp = 'Path("id.txt").write_text(os.urandom(8).hex())\n'
    flow = broken_sum(site, TOTAL | {"code": SUM + stamp})
    cast(model, fixer=rewrite(MENDED.replace("sum(", "2 * sum(") + stamp))
    assert (review(site, flow).findings[0].fix.verdict, code_of(flow)) == ("rejected", SUM + stamp)


def test_good_runs_that_were_pruned_do_not_count_as_unharmed(site, model):
    flow = broken_sum(site, manifest={"run_retention_count": 1})
    cast(model, fixer=rewrite(MENDED))
    assert (review(site, flow).findings[0].fix.verdict, code_of(flow)) == ("unproved", SUM)


def test_a_prompt_that_lowers_the_score_of_a_good_run_is_rejected(site, model):
    def write(request):
        total = 1 if "in digits" in request.text else totals[0]
        unwritten = request.messages[-1]["role"] == "user"
        return call("write_file", path="total.json", content=f'{{"total": {total}}}') if unwritten else "Done."

    count = agent("count", "Count.", context_output="total.json", validation_schema=GATE)
    flow = site.workflow([count], evaluation=[judge('json.loads((RUN / "count/total.json").read_text())["total"]')])
    reword = call("set_step_prompt", step_id="count", description="Count, in digits.")
    cast(model, step=write, fixer=[reword])
    totals = [9]
    assert site.api.run(flow).status == "completed"
    totals = [0]
    assert site.api.run(flow).status == "failed"

    fix = review(site, flow).findings[0].fix
    assert (fix.verdict, '"judge" scores 10%' in fix.proof[-1]) == ("rejected", True)


def test_a_step_that_instructs_a_holder_of_secrets_is_changed_only_by_a_person(site, model):
    site.cli("secrets", "set", "TOKEN", stdin=TOKEN)
    flow = broken_sum(
        site,
        TOTAL | {"predefined_routes": [{"route_id": "post", "orphan_step_ref": "post"}]},
        orphans=[work("post", shared_with={"orchestrator_ids": ["total"]})],
        configs={"post": {"selected_secrets": ["TOKEN"]}},
        manifest=AUTONOMOUS,
    )
    cast(model, fixer=rewrite(MENDED))
    [finding] = review(site, flow).findings
    assert (finding.status, code_of(flow)) == ("awaiting_approval", SUM)
    assert 'gives instructions to "post"' in finding.fix.held_because[0]


def test_a_script_that_a_locked_step_shares_is_changed_only_by_a_person(site, model):
    flow = site.workflow([TOTAL, script("audit")], configs={"audit": {"lock_code": True}}, manifest=AUTONOMOUS)
    (flow / "learnings/audit/summing.py").symlink_to(flow / "learnings/total/main.py")
    order(site, flow, "1,200")
    cast(model, fixer=rewrite(MENDED))
    [finding] = review(site, flow).findings
    assert (finding.status, code_of(flow)) == ("awaiting_approval", SUM)


def test_a_file_that_holds_a_secret_is_neither_rewritten_nor_stored(site, model):
    site.cli("secrets", "set", "TOKEN", stdin=TOKEN)
    flow = broken_sum(site, TOTAL | {"code": f"{SUM}KEY = {TOKEN!r}\n"}, manifest=AUTONOMOUS)
    cast(model, fixer=rewrite(f"{MENDED}KEY = '[secret:TOKEN]'\n"))
    assert (review(site, flow).findings[0].fix, TOKEN in code_of(flow)) == (None, True)
    assert not any(TOKEN in request.text for request in model.requests)


def test_a_fix_that_a_person_reverted_does_not_come_back_by_itself(site, model):
    flow = broken_sum(site)
    cast(model, fixer=rewrite(MENDED))
    site.api.call("revert_fix", finding_id=review(site, flow).findings[0].id)
    order(site, flow, "2,000")
    assert (review(site, flow).findings[0].status, code_of(flow)) == ("awaiting_approval", SUM)


@pytest.mark.parametrize("verified", [False, True], ids=["before a run tried it", "once it was verified"])
@pytest.mark.parametrize("how", ["changelog", "editor"])
def test_a_fix_that_was_undone_in_any_other_way_does_not_come_back_by_itself(site, model, how, verified):
    flow = broken_sum(site)
    cast(model, fixer=rewrite(MENDED))
    [finding] = review(site, flow).findings
    if verified:
        order(site, flow, "1,500")
        assert review(site, flow).findings == []
    if how == "changelog":
        site.api.call("revert_change", workflow=flow, change_id=finding.fix.change_id, reason="Not wanted.")
    else:
        save(flow / "learnings/total/main.py", f"{SUM}# Commas are an error.\n")
    restored = code_of(flow)
    order(site, flow, "2,000")
    assert (review(site, flow).findings[0].status, code_of(flow)) == ("awaiting_approval", restored)


def test_a_reverted_fix_does_not_come_back_under_another_finding(site, model):
    flow = broken_sum(site)
    cast(model, fixer=rewrite(cured := SUM.replace("int(amount)", 'int(str(amount or 5).replace(",", ""))')))
    first = review(site, flow).findings[0]
    assert code_of(flow) == cured
    site.api.call("revert_fix", finding_id=first.id)
    order(site, flow, None)
    second = review(site, flow).findings[1]
    assert (second.status, first.id in second.fix.held_because[0], code_of(flow)) == ("awaiting_approval", True, SUM)


@pytest.mark.parametrize(
    ("between", "status"),
    [({}, "awaiting_verification"), ({"default_route_id": "yes"}, "awaiting_approval"), (None, "awaiting_approval")],
    ids=["an approval", "an approval that nobody need give", "nothing"],
)
def test_a_fix_to_what_a_holder_of_secrets_reads_waits_unless_a_person_stands_between(site, model, between, status):
    site.api.call("set_secret", name="TOKEN", value=TOKEN)
    ok = [] if between is None else [branch("ok", {"yes": "send", "no": "end"}, route_source="human", **between)]
    flow = site.workflow([TOTAL, *ok, script("send")], configs={"send": {"selected_secrets": ["TOKEN"]}})
    order(site, flow, "1,200")
    cast(model, fixer=rewrite(MENDED))
    [finding] = (each for each in review(site, flow).findings if each.fix and each.check_id == "run_failure")
    assert (finding.fix.verdict, finding.status) == ("proved", status)


def test_of_calls_made_together_only_the_accepted_ones_are_drafted(site, model):
    flow = broken_sum(site)
    cast(model, fixer=[[call("get_plan"), *rewrite(MENDED), *rewrite("pass", "no-such-step"), call("get_workflow")]])
    review(site, flow)
    assert code_of(flow) == MENDED


def test_a_reviewer_cannot_file_a_second_copy_of_what_code_files(site, model):
    flow = broken_sum(site)
    cast(model, drift=[call("record_pulse_finding", check_id="run_failure", summary="Commas.", step_id="total")])
    assert len(review(site, flow).findings) == 1


def test_findings_can_be_read_and_dismissed_while_the_workflow_does_not_load(site):
    flow = broken_sum(site)
    review(site, flow)
    save(flow / "planning/plan.json", "{")
    [finding] = site.api.call("get_pulse_state", workflow=flow).findings
    assert site.api.call("dismiss_finding", finding_id=finding.id).status == "dismissed"


def test_a_fix_that_may_hide_the_fault_waits_for_a_person_in_every_mode(site, model):
    rows = SUM.replace("int(amount)", 'amount["net"] - amount["off"]')
    flow = site.workflow([TOTAL | {"code": rows}], manifest=AUTONOMOUS)
    order(site, flow, {"net": 9, "off": 2})
    order(site, flow, {"net": 9, "off": 2}, {"net": 40})
    cast(model, fixer=rewrite(rows.replace("in amounts)", 'in amounts if "off" in amount)')))
    [finding] = review(site, flow).findings
    assert (finding.status, finding.fix.verdict, code_of(flow)) == ("awaiting_approval", "unproved", rows)


def test_with_no_gate_the_usual_profile_can_prove_a_fix(site, model):
    flow = site.workflow([TOTAL | {"validation_schema": None}])
    for amount in ("900", "950", "980", "1,200"):
        order(site, flow, amount)
    cast(model, fixer=rewrite(MENDED))
    assert (review(site, flow).findings[0].fix.verdict, code_of(flow)) == ("proved", MENDED)
