"""The decision and storage workloads in Burr."""

from burr.core import ApplicationBuilder, GraphBuilder, Result, action, default, when
from burr.core.persistence import SQLitePersister

from benchmarks.peers.common import durable


def decisions(folder, steps, commit_each=True):
    @action(reads=["count"], writes=["count", "done"])
    def decide(state):
        return state.update(count=state["count"] + 1, done=state["count"] + 1 == steps)

    return _runner(folder, decide, commit_each, count=0)


def store(folder, messages):
    @action(reads=["count", "messages"], writes=["count", "done", "messages"])
    def add(state):
        count = state["count"]
        return state.append(messages=messages[count]).update(count=count + 1, done=count + 1 == len(messages))

    return _runner(folder, add, True, count=0, messages=[])()


def _runner(folder, step, commit_each, **initial):
    persister = SQLitePersister(f"{folder}/burr.db", connection=durable(f"{folder}/burr.db"))
    persister.initialize()
    graph = (
        GraphBuilder()
        .with_actions(step=step, end=Result("count"))
        .with_transitions(("step", "end", when(done=True)), ("step", "step", default))
        .build()
    )

    def run():
        builder = ApplicationBuilder().with_graph(graph).with_entrypoint("step").with_state(**initial)
        application = (builder.with_state_persister(persister) if commit_each else builder).build()
        _, _, state = application.run(halt_before=["end"])
        if not commit_each:
            persister.save(None, application.uid, application.sequence_id, "step", state, "completed")
        return state["count"]

    return run
