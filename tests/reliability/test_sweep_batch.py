from collections import Counter

from support.batches import NOTE_KEY, for_each, noted, statuses
from support.plans import ask
from support.site import script, trail

FAILS_ONCE = "if not (DB / 'tried').exists():\n    (DB / 'tried').touch()\n    sys.exit('503')\n"


def plan(site):
    """A batch whose items ask and have an effect, a called workflow, a retry and a wait."""
    site.workflow([script("inner")], "called")
    item = [ask("approve"), script("pay", code=NOTE_KEY)]
    steps = [
        for_each(item, once_per_key=True, max_concurrent=1),
        {"type": "workflow", "id": "call", "workflow": "../called"},
        script("flaky", code=FAILS_ONCE, retry={"attempts": 3, "backoff_seconds": 0}),
        {"type": "wait", "id": "pause", "hours": 1},
        script("last"),
    ]
    return site.workflow(steps, files={"items.json": ["a", "b"]}, configs={"flaky": {"idempotent": True}})


def answer_to(site, question, flow):
    """A careful person looks whether a script that was cut off had its effect."""
    if "retry" not in question.options:
        return "yes"
    done = question.item_key in noted(flow) if question.step_id == "pay" else question.step_id in started(site, flow)
    return "skip" if done else "retry"


def started(site, flow):
    return trail(flow) + trail(site.flows / "called")


def test_a_batch_ends_the_same_whichever_write_goes_wrong(sweep):
    def story(site, turnout):
        flow = plan(site)
        while not site.api.runs(flow).runs:
            turnout("run", flow)
        run = site.api.get_run(site.api.runs(flow).runs[0].run_id)
        for _ in range(12):
            if run.status == "waiting" and run.questions:
                turnout("answer", run.questions[0].id, answer_to(site, run.questions[0], flow))
            elif run.status != "completed":
                turnout("resume", run.run_id, *["--now"] * bool(run.wakes_at))
            run = site.api.get_run(run.run_id)
        keys = site.api.call("list_item_keys", workflow=flow, step_id="each").keys
        once = Counter(name for name in started(site, flow) if name in ("inner", "last"))
        return run.status, statuses(run), sorted(noted(flow)), once, {key.key: bool(key.done_at) for key in keys}

    both = {"a": "completed", "b": "completed"}
    assert sweep(story) == ("completed", both, ["a", "b"], {"inner": 1, "last": 1}, {"a": True, "b": True})
