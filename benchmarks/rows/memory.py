"""What many runs hold at once: while they talk to a model, and while they wait for a person."""

import psutil

from benchmarks import model, workflows
from benchmarks.harness import alone, sized, wait_for
from benchmarks.results import Result

IN_FLIGHT, WAITING = sized(1000, 200), sized(10_000, 2000)
WARM_UP = 3000  # enough runs to fill SQLite's page cache, which has a fixed size


def resource_usage():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        "bytes": sum(process.memory_info().rss for process in processes),
        "handles": sum(1 + process.num_threads() + process.num_fds() for process in processes),
    }


def in_flight(folder):
    """Each run has made one tool call, and the model keeps it waiting for its second reply."""
    task = workflows.reading(folder / "flow", 1, 2048, hold_at=1)
    flow = workflows.agent(folder / "flow", task)
    with workflows.client(folder) as api:
        runs = [api.submit("run_full_workflow", workflow=flow) for _ in range(IN_FLIGHT)]
        wait_for(lambda: model.total_requests() == 2 * IN_FLIGHT or any(run.done() for run in runs))
        assert not (ended := [run.result().error for run in runs if run.done()]), ended[0]
        sample = resource_usage()
        model.release()
        for run in runs:
            workflows.completed(run.result())
    yield sample


def waiting(folder):
    flow = workflows.write(folder / "flow", [{"type": "human_input", "id": "ask", "question": "Well?"}])
    with workflows.client(folder) as api:
        first = api.run(flow)
        assert all(api.run(flow).status == "waiting" for _ in range(WARM_UP))
        before = resource_usage()
        assert all(api.run(flow).status == "waiting" for _ in range(WAITING))
        after = resource_usage()
        workflows.completed(api.answer(first.questions[0].id, "Yes."))
    yield {key: after[key] - before[key] for key in after}


def measure(folder):
    with model.serving():
        size = alone(folder, in_flight)["bytes"]
    yield Result(f"Memory with {IN_FLIGHT:,} agent runs in flight", size / 1e6, "MB", at_most=1000)
    growth = alone(folder, waiting)
    yield Result(f"Memory for each of {WAITING:,} waiting runs", growth["bytes"] / WAITING, "bytes", at_most=256)
    yield Result("… processes, threads and open files for all of them", growth["handles"], "", at_most=0)
