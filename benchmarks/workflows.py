"""Workflows to measure, written as a user would write them."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.model import Task, text

COMMAND = str(Path(sys.executable).with_name("turnout"))


def client(folder):
    from turnout import Turnout  # here, so that the processes of peers never import it

    return Turnout(folder / "home")


def environment(folder):
    return os.environ | {"TURNOUT_HOME": str(folder / "home")}


def records(folder):
    """Turnout's own database, for seeding and watching. What is timed never goes through this."""
    return closing(sqlite3.connect(folder / "home/turnout.sqlite"))


def command(folder, *words, statuses=(0,)):
    """What `turnout` printed."""
    done = subprocess.run(
        [COMMAND, *map(str, words)], env=environment(folder), input="", capture_output=True, text=True
    )
    assert done.returncode in statuses, done
    return done.stdout


def write(flow, steps, files=None):
    """`files` maps further paths to text or to JSON values."""
    for name, content in {"planning/plan.json": {"steps": steps}, **(files or {})}.items():
        (flow / name).parent.mkdir(parents=True, exist_ok=True)
        (flow / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return flow


def work(id, to=None, **fields):
    return {"type": "regular", "id": id, "description": f"Do {id}.", "next_step_id": to} | fields


def switch(id, targets, kind="branch", **fields):
    routes = [{"route_id": f"to-{target}", "next_step_id": target} for target in targets]
    return {"type": kind, "id": id, f"{kind}_question": "Which way?", "routes": routes} | fields


def decisions(count):
    """A chain of switches, each of which could end the run and chooses to go on."""
    steps = []
    for n in range(1, count + 1):
        onward = {"route_id": "on", "next_step_id": f"s{n + 1}" if n < count else "end"}
        routes = [onward, {"route_id": "stop", "next_step_id": "end"}]
        steps.append(switch(f"s{n}", [], routes=routes, default_route_id="on"))
    return steps


def diamonds(size):
    """Three switches to every ten steps. Each diamond reads what one side of the last one wrote."""
    count, steps = size * 3 // 10, []
    for n in range(count):
        files = {"context_output": f"o{n}", "context_dependencies": [f"o{n - 1}"] if n else []}
        steps += [switch(f"s{n}", [f"a{n}", f"b{n}"]), work(f"a{n}", f"s{n + 1}", **files), work(f"b{n}", f"s{n + 1}")]
    return steps + [work(f"s{n}") for n in range(count, count + size - len(steps))]


def scripts(flow, count, code):
    steps = [{"type": "regular", "id": f"s{n}"} for n in range(count)]
    return write(flow, steps, {f"learnings/s{n}/main.py": code for n in range(count)})


def agent(flow, task, kind="message_sequence", files=None, **fields):
    config = {"steps": [{"id": "agent", "agent_configs": {"execution_max_turns": task.reads + 10}}]}
    step = {"type": kind, "id": "agent", "description": task.prompt} | fields
    return write(flow, [step], {"planning/step_config.json": config, **(files or {})})


def reading(flow, count, length, **fields):
    """A task that reads `count` files, which this puts in the workflow's db/."""
    (flow / "db").mkdir(parents=True, exist_ok=True)
    for n in range(count):
        (flow / f"db/{n}.txt").write_text(text(n, length))
    return Task(reads=count, folder=str(flow / "db"), **fields)


def verify_reading(task, length):
    """The task's requests, once it is certain that each brought the model the file that it had asked for."""
    requests = task.requests()
    assert [request["last"] for request in requests[1:]] == [text(n, length) for n in range(task.reads)]
    return requests


def completed(run):
    assert run.status == "completed", run.error
    return run
