"""A plan with every kind of step, and a fault at each write."""

import re
from collections import Counter
from pathlib import Path

from support.model import call
from support.plans import ask, branch, routing
from support.site import agent, script, trail, writes

ONCE_PER_KEY = """
key = os.environ["TURNOUT_IDEMPOTENCY_KEY"]
(DB / "keys").mkdir(exist_ok=True)
(DB / "keys" / key).touch()
"""
TWO_PASSES = """
again = len(list((DB / "keys").iterdir())) < 2
Path("pass.json").write_text(json.dumps({"select_route": "again" if again else "on"}))
"""
FAN_OUT = """
from turnout_step import call_route
Path("fan.txt").write_text(call_route("helper").text)
"""
POST = 'echo posted >> "${DB_PATH%/*}/trail"'
POST_UNLESS_POSTED = f'grep -q posted "${{DB_PATH%/*}}/trail" || {POST}'
IDEMPOTENT = ("classify", "count", "fan", "judge")


def routes(*steps):
    return [{"route_id": step["id"], "sub_agent_step": step} for step in steps]


def every_kind_of_step(site):
    rows = {"type": "foreach", "source_sql": "select 1 n union select 2", "message": "Row {{.n}}"}
    gate = {"type": "prevalidation", "validation_schema": {"files": [{"file_name": "draft.txt"}]}}
    lead = {"type": "orchestrator", "id": "lead", "description": "Lead."}
    steps = [
        script("classify", code=writes("kind.json", {"select_route": "full"}), context_output="kind.json"),
        routing("mode", {"full": "count", "none": "idle"}, route_source_file="kind.json", default_route_id="none"),
        script("idle", "end"),
        script("count", code=ONCE_PER_KEY + TWO_PASSES, context_output="pass.json"),
        branch("loop", {"again": "count", "on": "who"}, route_source_file="pass.json"),
        ask("who", variable_name="WHO", context_output="who.json"),
        agent("draft", "Draft for {{WHO}}.", items=[rows, gate], context_output="draft.txt"),
        branch("approve", {"yes": "lead", "no": "end"}, route_source="human", context_dependencies="draft.txt"),
        lead | {"predefined_routes": routes(agent("reader", "Read."), script("fetch"))},
        script("fan", code=FAN_OUT, predefined_routes=routes(agent("helper", "Help."))),
        script("send"),
    ]
    judge = script("judge", code=writes("context_output.json", {"score": 4, "max_score": 5}))
    return site.workflow(
        steps,
        configs={name: {"idempotent": True} for name in IDEMPOTENT}
        | {"draft": {"learning_objective": "Note the tone."}},
        evaluation=[{"id": "judge", "code": judge["code"]}],
        manifest={"budget": {"run_usd": 100}},
    )


def reply(request):
    """A careful agent. After a call that failed or was cut off, it makes sure of the effect without doubling it."""
    if request.messages[-1]["role"] == "tool" and not re.search("outcome is unknown|Errno", request.last):
        return "Done."
    prompt, first_try = request.prompts[-1], request.messages[-1]["role"] == "user"
    if prompt.startswith("Draft for Ada."):
        return call("run_shell", command=POST if first_try else POST_UNLESS_POSTED)
    if prompt.startswith("Lead."):
        return [call("call_sub_agent", route_id=to, task_id=to, instructions="Go.") for to in ("reader", "fetch")]
    if "Note the tone." in prompt:
        return call("update_learnings", new_text="Be brief.")
    return call("write_file", path="draft.txt", content="Dear Ada") if "draft.txt" in prompt else "Done."


def answer_to(question, flow):
    if "retry" in question.options:  # a careful person looks whether the script had its effect
        return "skip" if question.step_id in trail(flow) else "retry"
    return {"who": "Ada", "approve": "yes"}[question.step_id]


def execute_run(site, turnout, flow):
    while not site.api.runs().runs:
        turnout("run", flow)
    [run] = site.api.runs().runs
    for _ in range(8):
        if run.status == "waiting":
            turnout("answer", run.questions[0].id, answer_to(run.questions[0], flow))
        elif run.status != "completed":
            turnout("resume", run.run_id)
        run = site.api.get_run(run.run_id)
    return run


def test_a_run_ends_the_same_whichever_write_goes_wrong(sweep, model):
    model.reply = reply

    def story(site, turnout):
        model.requests.clear()
        flow = every_kind_of_step(site)
        turnout("run", flow)
        run = execute_run(site, turnout, flow)
        log = site.api.logs(run.run_id)
        visits = [*log.steps, *log.evaluation_steps]
        entries = [entry for visit in visits for entry in visit.log]
        checks = sum(entry.kind == "ToolReturned" and not entry.details["ok"] for entry in entries)
        billed = site.api.call("get_costs", workflow=flow).total
        starts = Counter(trail(flow))

        # Only a request that was in flight is sent again, and no more than two are in flight at once.
        replies = billed.calls - billed.unpriced_calls
        assert replies <= len(model.requests) <= billed.calls <= replies + 2 * bool(turnout.fault)
        assert round(billed.usd / 0.003, 6) == replies
        assert billed.calls == sum(entry.kind == "Replied" for entry in entries)
        assert starts - Counter(visit.step_id for visit in visits) == {"posted": 1}
        done = [visit for visit in run.steps if visit.status in ("completed", "skipped")]
        outputs = Path(run.folder, "execution")
        return {
            "status": run.status,
            "visits": Counter((visit.step_id, visit.route_id, visit.selected_route_id) for visit in done),
            "outputs": {name: (outputs / name).read_text() for name in ("draft/draft.txt", "fan/fan.txt")},
            "scores": [(score.status, score.score) for score in run.evaluation],
            "effects": {name: times for name, times in starts.items() if name not in IDEMPOTENT},
            "keys": len(list((flow / "db/keys").iterdir())),
            "learnings": (flow / "learnings/_global/SKILL.md").read_text(),
            "calls": replies - checks,
        }

    clean = sweep(story)
    assert (clean["status"], clean["scores"], clean["keys"], clean["calls"]) == ("completed", [("scored", 4)], 2, 13)
    assert clean["effects"] == {"posted": 1, "fetch": 1, "send": 1}
