"""From starting a process to its exit, for a plan of three decisions."""

import json
import subprocess
from functools import partial
from itertools import count

from benchmarks import workflows
from benchmarks.harness import OUTPUT, interleave, sized, timed
from benchmarks.peers import ENGINES
from benchmarks.results import Result, compared

STEPS = 3


def turnout(folder):
    flow = workflows.write(folder / "flow", workflows.decisions(STEPS))
    for made in count(1):
        run_seconds, _ = timed(workflows.command, folder, "run", flow)
        help_seconds, usage = timed(workflows.command, folder, "--help")
        assert "resume" in usage
        assert statuses(folder) == ["completed"] * made
        yield {"run": run_seconds * 1000, "help": help_seconds * 1000}


def statuses(folder):
    return [run["status"] for run in json.loads(workflows.command(folder, "runs", "--json"))["runs"]]


def peer_runs(folder, module):
    program = f"from benchmarks.peers.{module} import decisions; print(decisions({str(folder)!r}, {STEPS})())"
    while True:
        seconds, printed = timed(subprocess.check_output, [OUTPUT / "alone" / module / "bin/python", "-c", program])
        assert int(printed) == STEPS
        yield {"run": seconds * 1000}


def measure(folder):
    contestants = {"Turnout": turnout} | {name: partial(peer_runs, module=module) for name, module in ENGINES.items()}
    medians = interleave(folder, contestants, sized(7, 2))
    runs = {name: each["run"] for name, each in medians.items()}
    yield compared("Cold start: `turnout run` with no model", "ms", runs, against="LangGraph", at_most=0.5)
    beside = {"LangGraph": runs["LangGraph"]}
    yield Result("… `turnout --help`", medians["Turnout"]["help"], "ms", beside, against="LangGraph", at_most=0.25)
