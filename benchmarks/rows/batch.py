"""One typed answer for each of 500 items, 50 at a time, from a 200 ms model. Each contestant is a whole process."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import model, workflows
from benchmarks.harness import alone, interleave, sized, timed
from benchmarks.peers.batch import AT_ONCE, PROMPT, SCHEMA
from benchmarks.results import Result, compared

ITEMS, MANY_ITEMS = 500, sized(10_000, 2000)
PEERS = {"LangGraph": "langgraph", "DBOS": "dbos"}
LOOPS = {"bare SDK loop": "bare", "bare pydantic-ai loop": "bare_pydantic_ai"}
"""These store nothing, so they are floors and not peers."""


def tickets(count):
    return [f"Order {number} was charged twice." for number in range(count)]


def measured(count, job):
    """Time a job that returns its answers, and note what the model was sent meanwhile."""
    before = len(model.TYPED.requests())
    seconds, answers = job()
    sent = model.TYPED.requests()[before:]
    assert answers == [model.TYPED_ANSWER] * count
    return {"seconds": seconds, "calls": len(sent) / count, "bytes": sum(each["bytes"] for each in sent) / count}


def turnout(folder, count=ITEMS):
    classify = {"type": "message_sequence", "id": "classify", "description": PROMPT + "{{.}}"}
    classify |= {"output_schema": SCHEMA, "context_output": "kind.json"}
    each = {"type": "for_each", "id": "each", "items_file": "items.json", "max_concurrent": AT_ONCE}
    flow = workflows.write(folder / "flow", [each | {"steps": [classify]}], {"items.json": tickets(count)})

    def job():
        seconds, printed = timed(workflows.command, folder, "run", flow, "--json")
        results = json.loads(Path(json.loads(printed)["folder"], "execution/each/results.json").read_text())
        return seconds, [json.loads(Path(each["folder"], "classify/kind.json").read_text()) for each in results]

    while True:
        yield measured(count, job)


def peer(folder, name, count=ITEMS):
    def job():
        own = Path(tempfile.mkdtemp(dir=folder))
        (own / "items.json").write_text(json.dumps(tickets(count)))
        seconds, printed = timed(subprocess.check_output, [sys.executable, "-m", "benchmarks.peers.batch", name, own])
        return seconds, json.loads(printed)

    while True:
        yield measured(count, job)


def measure(folder):
    contestants = {"Turnout": turnout} | {name: partial(peer, name=module) for name, module in (PEERS | LOOPS).items()}
    with model.serving():
        medians = interleave(folder, contestants, sized(3, 1), warm_up=sized(1, 0))
        first = {"Turnout": partial(turnout, count=1), "LangGraph": partial(peer, name="langgraph", count=1)}
        one = {name: each["seconds"] for name, each in interleave(folder, first, sized(5, 1)).items()}
        many = alone(folder, partial(turnout, count=MANY_ITEMS))["seconds"]
    seconds = {name: each["seconds"] for name, each in medians.items()}
    yield compared(f"A typed answer for each of {ITEMS} items, {AT_ONCE} at a time, 200 ms model", "s", seconds)
    floor = seconds.pop("bare SDK loop")
    above = {name: value - floor for name, value in seconds.items()}
    best = min(PEERS, key=above.get)
    yield compared("… above the bare SDK loop", "s", above, against=best, at_most=0.5)
    yield Result("… model calls for each item", medians["Turnout"]["calls"], "", at_most=1)
    sent = {name: medians[name]["bytes"] for name in ("Turnout", "LangGraph")}
    yield compared("… request bytes for each item", "B", sent, against="LangGraph", at_most=2)
    linear = {"in proportion": seconds["Turnout"] * MANY_ITEMS / ITEMS}
    yield Result(f"… {MANY_ITEMS:,} items", many, "s", linear, against="in proportion", at_most=1)
    yield compared("… one item, from a cold start", "s", one, against="LangGraph", at_most=1)
