"""A decision step, and whole runs of ten."""

from functools import partial

from benchmarks import workflows
from benchmarks.harness import interleave, sized, timed
from benchmarks.peers import ENGINES, peer
from benchmarks.results import compared

LONG, SHORT, BATCH = 200, 10, 20
SAME_DURABILITY = "Burr with one commit a run"


def turnout(folder, steps, runs):
    flow = workflows.write(folder / "flow", workflows.decisions(steps))
    with workflows.client(folder) as api:
        while True:
            seconds, done = timed(lambda: [api.run(flow) for _ in range(runs)])
            for run in done:
                stored = workflows.completed(api.get_run(run.run_id))
                assert [visit.selected_route_id for visit in stored.steps] == ["on"] * steps
            yield {"seconds": seconds}


def peer_runs(folder, steps, runs, module, **options):
    run = peer(module).decisions(folder, steps, **options)
    while True:
        seconds, counts = timed(lambda: [run() for _ in range(runs)])
        assert counts == [steps] * runs
        yield {"seconds": seconds}


def compare(folder, steps, runs):
    """Seconds for each run and commits for each step, by engine."""
    contestants = {"Turnout": turnout} | {name: partial(peer_runs, module=module) for name, module in ENGINES.items()}
    contestants[SAME_DURABILITY] = partial(peer_runs, module="burr", commit_each=False)
    ready = {name: partial(each, steps=steps, runs=runs) for name, each in contestants.items()}
    medians = interleave(folder, ready, sized(15, 3))
    seconds = {name: each["seconds"] / runs for name, each in medians.items()}
    commits = {name: each["commits"] / runs / steps for name, each in medians.items()}
    assert all(commits[name] >= 1 for name in ENGINES), commits
    assert commits["Turnout"] > 0
    return seconds, commits


def measure(folder):
    seconds, commits = compare(folder, LONG, 1)
    each_step = {name: value / LONG * 1e6 for name, value in seconds.items()}
    yield compared(f"A decision step, in a run of {LONG}", "µs", each_step, against=SAME_DURABILITY)
    yield compared("… commits a step (Turnout's decisions share a commit)", "", commits)
    seconds, commits = compare(folder, SHORT, BATCH)
    rates = {name: 1 / value for name, value in seconds.items()}
    yield compared(f"Runs of {SHORT} decisions", "a second", rates, against=SAME_DURABILITY)
    yield compared("… commits a step (Turnout's decisions share a commit)", "", commits)
