"""The disk space that a conversation takes."""

import os
import sqlite3
from contextlib import closing
from functools import partial

from benchmarks import model, workflows
from benchmarks.harness import interleave, sized
from benchmarks.peers import ENGINES, peer
from benchmarks.results import Result, compared

MESSAGES, LENGTH = sized(1000, 200), 2048


def turnout(folder, count):
    task = workflows.reading(folder / "flow", count // 2, LENGTH, says=LENGTH)
    # A window that holds it all, as the peers keep it all: nothing is compacted.
    limits = {os.environ["TURNOUT_MODEL"]: {"context_window": 10_000_000}}
    flow = workflows.agent(folder / "flow", task, files={"workflow.json": {"capabilities": {"model_limits": limits}}})
    with workflows.client(folder) as api:
        workflows.completed(api.run(flow))
    workflows.verify_reading(task, LENGTH)
    yield sample(count, folder / "home", folder / "flow/runs") | {"copies": megabytes(folder / "home/snapshots")}


def peer_runs(folder, count, module):
    messages = [{"role": ("user", "assistant")[n % 2], "content": model.text(n, LENGTH)} for n in range(count)]
    assert peer(module).store(folder, messages) == count
    yield sample(count, folder)


def sample(count, *folders):
    size = sum(map(megabytes, folders))
    assert size * 1e6 >= count * LENGTH / 2, "not even compressed could the messages fit in that"
    return {"MB": size}


def megabytes(folder):
    files = {path.stat().st_ino: path for path in folder.rglob("*") if path.is_file()}
    return sum(size_of(path) for path in files.values() if not path.name.endswith(("-wal", "-shm"))) / 1e6


def size_of(path):
    """A database counts as it will be once its write-ahead log has been folded in."""
    if not path.with_name(f"{path.name}-wal").exists():
        return path.stat().st_size
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]


def sizes(folder, count, peers):
    contestants = {"Turnout": partial(turnout, count=count)}
    contestants |= {name: partial(peer_runs, count=count, module=ENGINES[name]) for name in peers}
    return interleave(folder, contestants, 1, warm_up=0)


def measure(folder):
    with model.serving():
        whole, half = sizes(folder, MESSAGES, ENGINES), sizes(folder, MESSAGES // 2, [])
    figures = {name: each["MB"] for name, each in whole.items()}
    yield compared(f"Storage for {MESSAGES:,} messages of 2 KB", "MB", figures, against="DBOS", at_most=1)
    shorter = f"at {MESSAGES // 2:,}"
    yield Result("… of that, the copy for replay of the files that the run read", whole["Turnout"]["copies"], "MB")
    yield Result("… growth", figures["Turnout"], "MB", {shorter: half["Turnout"]["MB"]}, against=shorter, at_most=2.1)
