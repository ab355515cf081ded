"""The engine runs generated plans, and does nothing that `check` and the graph said it could not."""

import json
from itertools import count

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from support.plans import every_step, nested_plans, workflow_of
from turnout.workflow.checks import check
from turnout.workflow.graph import graph_of

SCRIPT = """import json, os, sys
with open(os.path.dirname(os.environ["DB_PATH"]) + "/seen.jsonl", "a") as log:
    log.write(json.dumps([{id!r}, [bool(path) for path in sys.argv[1:]]]) + "\\n")
for name in {outputs!r}:
    open(name, "w").write("1")
sys.exit({status})
"""
_numbers = count()


@settings(derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(nested_plans(loops=False), st.data())
def test_a_run_stays_on_the_graph_and_has_every_input_that_check_calls_certain(site, steps, data):
    doomed = {found.step_id for found in check(workflow_of(steps), secrets=()) if found.severity == "error"}
    scripts = {step["id"]: step for step in every_step(steps) if step["type"] == "regular"}
    failing = data.draw(st.sets(st.sampled_from([*scripts, ""]), max_size=2))
    for name, step in scripts.items():
        step["context_dependencies"] = [] if name in doomed else step["context_dependencies"]
        step["code"] = SCRIPT.format(id=name, outputs=step["context_output"], status=int(name in failing))
    workflow = workflow_of(steps)
    findings = check(workflow, secrets=())
    assume(scripts and all(found.severity != "error" for found in findings))
    folder = site.workflow(steps, f"flow-{next(_numbers)}", files={"payload.json": [1, 2], "db/seen.jsonl": ""})

    run = site.api.run(folder)

    seen = [json.loads(line) for line in (folder / "db/seen.jsonl").read_text().splitlines()]
    uncertain = {found.step_id for found in findings if found.code == "input-on-some-paths"}
    assert {name for name, _ in seen} <= graph_of(workflow).reachable({})
    assert {name for name, present in seen if not all(present)} <= uncertain
    assert run.status == "completed" or (run.status == "failed" and failing & {name for name, _ in seen}), run.error
    assert not run.error or run.error.code != "internal-error"
