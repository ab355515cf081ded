"""Which definition a resumed run uses."""

import pytest

from support.model import Status
from support.site import BLOCK, agent, output, release, script, trail
from turnout import Refusal

FAILS = "sys.exit('bad total')"


def approval(to):
    routes = [{"route_id": "yes", "next_step_id": to}, {"route_id": "no", "next_step_id": "end"}]
    return {"type": "branch", "id": "ask", "branch_question": "Go on?", "route_source": "human", "routes": routes}


def test_a_failed_run_uses_the_mended_script_and_says_so(site):
    flow = site.workflow([script("fetch"), script("total", code=FAILS)])
    run_id = site.api.run(flow).run_id
    site.workflow([script("fetch"), script("total", code="Path('t').write_text('1200')"), script("added")])
    assert site.api.resume(run_id, original=True).error.code == "script-failed"
    assert "new version" in site.cli("resume", run_id).stderr
    run = site.api.get_run(run_id)
    assert (trail(flow), output(run, "total/t")) == (["fetch", "total", "total", "total", "added"], "1200")
    assert run.revised
    assert "1200" in site.api.call("get_step", run_id=run_id, step_id="total").script


def test_a_limit_that_was_raised_applies(site):
    steps = [script("slow", code=BLOCK + "time.sleep(0.3)")]
    run = site.api.run(site.workflow(steps, configs={"slow": {"timeout_seconds": 0.1}}))
    assert run.error.code == "timeout"
    release(site.workflow(steps, configs={"slow": {"timeout_seconds": 60}}))
    assert site.api.resume(run.run_id).status == "completed"


def test_a_changed_prompt_starts_a_new_conversation(site, model):
    model.says(Status(401))
    run = site.api.run(site.workflow([agent("write", "Old prompt.")]))
    site.workflow([agent("write", "New prompt.")])
    model.says("Done.")
    assert site.api.resume(run.run_id).status == "completed"
    assert model.requests[-1].prompts == ["New prompt."]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([script("fetch"), script("other")], "no longer has"),
        ([script("fetch"), approval("pay"), script("pay")], 'comes after "ask"'),
    ],
)
def test_a_step_that_is_gone_or_behind_a_new_decision_is_refused(site, steps, words):
    flow = site.workflow([script("fetch"), script("pay", code=FAILS)])
    run_id = site.api.run(flow).run_id
    site.workflow(steps)
    with pytest.raises(Refusal, match=f"(?s){words}.*--original"):
        site.api.resume(run_id)
    assert (trail(flow), site.api.get_run(run_id).revised) == (["fetch", "pay"], False)


def test_a_decision_that_the_run_passed_is_not_asked_again(site):
    flow = site.workflow([approval("pay"), script("pay", code=FAILS)])
    run = site.api.answer(site.api.run(flow).questions[0].id, "yes")
    site.workflow([approval("pay"), script("pay")])
    assert site.api.resume(run.run_id).status == "completed"


def test_a_waiting_run_keeps_its_definition(site):
    flow = site.workflow([approval("pay"), script("pay")])
    run = site.api.run(flow)
    site.workflow([approval("pay"), script("pay", code=FAILS)])
    assert site.api.resume(run.run_id).status == "waiting"
    assert site.api.answer(run.questions[0].id, "yes").status == "completed"


def test_a_traceback_names_the_file_to_mend(site):
    flow = site.workflow([script("total", code="int('1,200')")])
    assert f'File "{flow}/learnings/total/main.py"' in site.api.run(flow).error.message
