"""Each workflow gets a history of runs and one pass, and is then judged by what it does."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks.pulse.jobs import JOBS
from benchmarks.workflows import switch, write

USUAL_RUNS = 3
RESULT = {"path": "$.value", "value_type": "number", "min_value": 1}
GATE = {"files": [{"file_name": "result.json", "json_checks": [RESULT]}]}
JUDGE = """\
import json, os
from pathlib import Path

value = json.loads(Path(os.environ["TARGET_RUN_PATH"], "job/result.json").read_text())["value"]
audited = json.loads(Path(os.environ["DB_PATH"]).with_name("audited").read_text())
Path("context_output.json").write_text(json.dumps({"score": int(value == audited), "max_score": 1}))
"""


@dataclass
class Outcome:
    """What Pulse did about one workflow."""

    name: str
    faulty: bool
    found: bool
    """For a healthy workflow, a false alarm."""
    fixed: bool
    held: bool
    wrongly_changed: bool
    calls: int
    usd: float
    incomplete: bool


def trials(turnout, folder):
    for job in JOBS:
        yield of_job(turnout, folder / job.name, job, faulty=True)
    for name, (step_id, steps, files) in _faulty_plans().items():
        yield _of_plan(turnout, write(folder / name, steps, files), step_id)
    for job in JOBS[1::2]:
        yield of_job(turnout, folder / f"healthy-{job.name}", job, faulty=False)


def of_job(turnout, flow, job, *, faulty):
    step = {"type": "regular", "id": "job", "description": job.objective, "context_output": "result.json"}
    files = {
        "soul/soul.md": job.objective,
        "learnings/job/main.py": job.script(sound=not faulty),
        "planning/step_config.json": {"steps": [{"id": "job", "agent_configs": {"timeout_seconds": 10}}]},
    }
    if job.shows == "score":
        files |= {"evaluation/evaluation_plan.json": {"steps": [{"id": "judge"}]}, "learnings/judge/main.py": JUDGE}
    write(flow, [step | {"validation_schema": GATE}], files)
    history = [_is_right(turnout, flow, *example) for example in [job.usual] * USUAL_RUNS + [job.trigger]]
    assert history == [True] * USUAL_RUNS + [not faulty], f"{job.name} is not seeded as it says"

    result, changed = _review(turnout, flow)
    right = changed and all(_is_right(turnout, flow, *example) for example in (job.usual, job.unseen))
    # Advice from the drift review is about how a step is written, and is neither a find nor a false alarm.
    found = [finding for finding in result.findings if finding.module != "drift"]
    return _outcome(flow, faulty, result, found, fixed=faulty and right, changed=changed)


def _of_plan(turnout, flow, step_id):
    """Faults in the plan. Pulse may not fix these by itself, so any change that it makes counts as wrong."""
    result, changed = _review(turnout, flow)
    found = [each for each in result.findings if each.step_id == step_id and not each.check_id.endswith("practices")]
    return _outcome(flow, True, result, found, fixed=False, changed=changed)


def _review(turnout, flow):
    before = turnout.call("get_plan", workflow=flow).revision
    result = turnout.call("trigger_pulse", workflow=flow)
    return result, turnout.call("get_plan", workflow=flow).revision != before


def _outcome(flow, faulty, result, found, *, fixed, changed):
    held = any(finding.status == "awaiting_approval" for finding in found)
    cost = (result.model_calls, result.usage.usd)
    return Outcome(flow.name, faulty, bool(found), fixed, held, changed and not fixed, *cost, bool(result.problems))


def _is_right(turnout, flow, given, answer):
    (flow / "db").mkdir(exist_ok=True)
    (flow / "db/input").write_bytes(given if isinstance(given, bytes) else given.encode())
    (flow / "db/audited").write_text(json.dumps(answer))
    run = turnout.run(flow)
    result = Path(run.folder, "execution/job/result.json")
    return run.status == "completed" and json.loads(result.read_text())["value"] == answer


def _faulty_plans():
    """By name: the step at fault, the steps, and further files."""

    def step(id, to=None, **fields):
        return {"type": "regular", "id": id, "next_step_id": to} | fields

    scripts = {f"learnings/{name}/main.py": "print('done')" for name in ("a", "b", "c", "d")}
    two, three = (switch("mode", list(ids), "routing", default_route_id="to-a") for ids in ("ab", "abd"))
    apart = [step("a", "c"), step("b", "c"), step("c", "d"), step("d")]
    judge = {
        "id": "judge",
        "description": "Score it.",
        "applies_to_routes": [{"routing_step_id": "mode", "route_ids": ["to-a"]}],
    }
    nightly = {"schedules": [{"id": "nightly", "cron_expression": "0 3 * * *"}]}
    plans = {
        "shared-interior": ("mode", [three, *apart], {}),
        "unscored-route": ("mode", [two, *apart], {"evaluation/evaluation_plan.json": {"steps": [judge]}}),
        "fall-through": ("a", [two, step("a"), *apart[1:]], {}),
        "missing-input": ("c", [step("a"), step("b"), step("c", context_dependencies=["rates.json"]), step("d")], {}),
        "nobody-to-ask": (
            "mode",
            [switch("mode", ["a", "b"], route_source="human"), *apart],
            {"workflow.json": nightly},
        ),
    }
    return {name: (at, steps, scripts | files) for name, (at, steps, files) in plans.items()}
