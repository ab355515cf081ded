"""The slowest answers of a server that is busy, or whose database another program has locked."""

import time
from urllib.request import urlopen

from benchmarks import workflows
from benchmarks.harness import sized, timed, wait_for
from benchmarks.results import Result
from benchmarks.server import serving

RUNS, LOCK_SECONDS, STEPS = 64, sized(8, 2), 5000
PRINTS = "import time\nfor _ in range(600):\n    print('working', flush=True)\n    time.sleep(0.5)\n"


def slowest(server, run_id, busy):
    """The longest that /healthz and the reads behind the console's pages take while `busy()`, in milliseconds."""
    pages = [
        ("get_overview", {}),
        ("list_runs", {"limit": 25}),
        ("get_run", {"run_id": run_id}),
        ("list_questions", {}),
    ]
    health, reads = [], []
    while not health or busy():
        seconds, reply = timed(urlopen, f"http://127.0.0.1:{server.port}/healthz")
        reply.close()
        health.append(seconds * 1000)
        reads += [server.timed_ms(name, **arguments)[0] for name, arguments in pages]
        time.sleep(0.01)
    return max(health), max(reads)


def statuses(server, workflow):
    return [run["status"] for run in server.call("list_runs", workflow=workflow)["runs"]]


def measure(folder):
    script = [{"type": "regular", "id": "work"}]
    workflows.write(folder / "flows/busy", script, {"learnings/work/main.py": PRINTS})
    workflows.write(folder / "flows/short", workflows.decisions(3))
    workflows.write(folder / "flows/long", workflows.decisions(STEPS))
    with serving(folder, "--max-runs", 2 * RUNS) as server:
        short = server.call("run_full_workflow", workflow="short")["run_id"]
        server.call("check_workflow", workflow="long")
        slowest(server, short, lambda: False)  # so that nothing is imported or parsed for the first time below
        server.call("run_full_workflow", workflow="long")
        figures = {
            f"a plan of {STEPS:,} steps runs": slowest(server, short, lambda: statuses(server, "long") != ["completed"])
        }
        for _ in range(RUNS):
            server.call("run_full_workflow", workflow="busy")
        wait_for(lambda: len(server.process.children()) > RUNS)
        time.sleep(2)
        with workflows.records(folder) as other:
            other.execute("BEGIN IMMEDIATE")
            until = time.monotonic() + LOCK_SECONDS
            locked = f"{RUNS} runs work and another program holds a write lock for {LOCK_SECONDS} s"
            figures[locked] = slowest(server, short, lambda: time.monotonic() < until)
        assert statuses(server, "busy") == ["running"] * RUNS
    for condition, (health, read) in figures.items():
        yield Result(f"The slowest `/healthz` while {condition}", health, "ms", at_most=100)
        yield Result("… and the slowest page read", read, "ms", at_most=100)
