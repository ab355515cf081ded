"""A durable tool-calling turn. The model server times it, from one request's arrival to the next."""

from functools import partial
from itertools import pairwise
from statistics import median

from benchmarks import model, workflows
from benchmarks.harness import interleave, sized
from benchmarks.peers import AGENT_LOOPS, peer
from benchmarks.results import compared

HISTORIES = (10, 200)
NEAR = 6
TURNS = (max(HISTORIES) + NEAR) // 2 + 1
RESULT_LENGTH = 200
BARE = "bare SDK"


def conversations(folder, converse):
    while True:
        task = workflows.reading(folder / "flow", TURNS, RESULT_LENGTH)
        converse(task)
        requests = workflows.verify_reading(task, RESULT_LENGTH)
        gaps = {later["messages"]: later["at"] - earlier["at"] for earlier, later in pairwise(requests)}
        yield {size: median(gap for at, gap in gaps.items() if abs(at - size) <= NEAR) * 1000 for size in HISTORIES}


def turnout(folder):
    with workflows.client(folder) as api:
        yield from conversations(
            folder, lambda task: workflows.completed(api.run(workflows.agent(folder / "flow", task)))
        )


def peer_runs(folder, module, **options):
    run = peer(module).agent(folder, **options)
    yield from conversations(folder, lambda task: run(task.prompt))


def measure(folder):
    peers = {name: partial(peer_runs, module=module) for name, module in AGENT_LOOPS.items()}
    peers["LangChain with deltas"] = partial(peer_runs, module="langchain", deltas=True)
    with model.serving():
        contestants = {"Turnout": turnout, BARE: partial(peer_runs, module="bare_sdk"), **peers}
        medians = interleave(folder, contestants, sized(5, 1))
    commits = {name: medians[name]["commits"] / TURNS for name in ["Turnout", *peers]}
    assert all(count >= 1 for count in commits.values()), commits
    for size in HISTORIES:
        whole = {name: each[size] for name, each in medians.items()}
        above = {name: value - whole[BARE] for name, value in whole.items() if name != BARE}
        work = f"An agent turn at {size} messages, above the bare SDK"
        yield compared(work, "ms", above, against=min(peers, key=above.get))
        yield compared("… whole time", "ms", whole)
    yield compared("… commits a turn", "", commits)
