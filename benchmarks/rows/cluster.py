"""Turnout on PostgreSQL and Temporal, both on this machine."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from unittest.mock import patch

from benchmarks import model, workflows
from benchmarks.harness import interleave, sized, timed, wait_for
from benchmarks.peers import peer
from benchmarks.results import Result, compared
from benchmarks.server import serving
from tests.support.services import Postgres, Temporal

STEPS = 200
WORKERS = (1, 2, 4)
RUNS_A_WORKER = 4
CALLS, DELAY = 5, 0.2
IDEAL = RUNS_A_WORKER / DELAY


@contextmanager
def workers(folder, count):
    words = [workflows.COMMAND, "worker", "--max-runs", str(RUNS_A_WORKER)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with ExitStack() as stack:
        started = [subprocess.Popen(words, env=workflows.environment(folder), **streams) for _ in range(count)]
        for process in started:
            stack.enter_context(process)
            stack.callback(process.kill)
        assert all("Taking runs" in process.stdout.readline() for process in started)
        yield started


def turnout(folder, settings):
    os.environ.update(settings)
    flow = workflows.write(folder / "flow", workflows.decisions(STEPS))
    with workflows.client(folder) as api, workers(folder, 1 if api._home.temporal_address else 0):
        while True:
            seconds, run = timed(api.run, flow)
            assert len(workflows.completed(api.get_run(run.run_id)).steps) == STEPS
            yield {"µs": seconds / STEPS * 1e6}


def dbos(folder, url):
    run = peer("dbos").decisions(folder, STEPS, url=url)
    while True:
        seconds, count = timed(run)
        assert count == STEPS
        yield {"µs": seconds / STEPS * 1e6}


def step_cost(folder, postgres, settings):
    contestants = {
        "Turnout": partial(turnout, settings=settings()),
        "Turnout without Temporal": partial(turnout, settings=settings() | {"TURNOUT_TEMPORAL_ADDRESS": ""}),
        "DBOS": partial(dbos, url=postgres.new_database()),
    }
    figures = {name: each["µs"] for name, each in interleave(folder, contestants, sized(15, 3)).items()}
    work = f"A decision step on PostgreSQL, in a run of {STEPS} that a worker carries"
    return compared(work, "µs", figures, against="DBOS")


def calls_a_second(folder, count):
    flow = folder / "flows/flow"
    task = workflows.reading(flow, CALLS - 1, 200, delay=DELAY)
    workflows.agent(flow, task, files={"workflow.json": {"run_retention_count": 1000}})
    with workers(folder, count), serving(folder) as server:

        def submit(runs):
            ids = [server.call("run_full_workflow", workflow="flow")["run_id"] for _ in range(runs)]
            for run_id in ids:
                wait_for(lambda run_id=run_id: server.call("get_run", run_id=run_id)["status"] == "completed")

        submit(2 * RUNS_A_WORKER * count)  # so that every worker has loaded the model's client
        before = model.total_requests()
        seconds, _ = timed(submit, runs := sized(15, 3) * RUNS_A_WORKER * count)
    assert model.total_requests() - before == runs * CALLS
    return runs * CALLS / seconds


def takeover_and_cancel(folder):
    """Seconds from killing a worker until its script runs elsewhere, and from asking to cancel until it has ended."""
    code = "import os, time\nopen(os.environ['DB_PATH'] + f'.started-{os.getpid()}', 'w')\ntime.sleep(600)"
    config = {"steps": [{"id": "s0", "agent_configs": {"idempotent": True}}]}
    files = {"planning/step_config.json": config, "learnings/s0/main.py": code}
    flow = workflows.write(folder / "flows/flow", [{"type": "regular", "id": "s0"}], files)

    def until_started(times):
        wait_for(lambda: len(list(flow.glob("db/*.started-*"))) == times)

    with serving(folder) as server, workers(folder, 1) as [first]:
        run_id = server.call("run_full_workflow", workflow="flow")["run_id"]
        until_started(1)
        with workers(folder, 1):
            first.kill()
            takeover, _ = timed(until_started, 2)
            cancel, run = timed(server.call, "cancel_run", run_id=run_id)
    assert run["status"] == "cancelled"
    return takeover, cancel


def measure(folder):
    with Postgres(fsync=True) as postgres, Temporal() as temporal, model.serving():

        def settings():
            return {"TURNOUT_DATABASE_URL": postgres.new_database(), "TURNOUT_TEMPORAL_ADDRESS": temporal.address}

        def anew(name, function, *values):
            (folder / name).mkdir()
            with patch.dict(os.environ, settings()):
                return function(folder / name, *values)

        yield step_cost(folder, postgres, settings)
        for count in WORKERS:
            rate = anew(f"workers-{count}", calls_a_second, count)
            work = f"Model calls of {DELAY * 1000:.0f} ms, by {count} worker{'s' * (count > 1)} of {RUNS_A_WORKER} runs"
            yield Result(work, rate, "a second", {"ideal": IDEAL * count}, against="ideal")
        rounds = [anew(f"faults-{number}", takeover_and_cancel) for number in range(sized(3, 1))]
        takeover, cancel = map(median, zip(*rounds, strict=True))
        yield Result("Takeover after a worker is killed", takeover, "s", at_most=10)
        yield Result("Cancelling a run that a worker carries", cancel, "s", at_most=2)
