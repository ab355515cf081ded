"""The decision and storage workloads in LangGraph."""

from typing import Annotated, TypedDict
from uuid import uuid4

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.peers.common import durable


class Counter(TypedDict):
    count: int


def _extend(messages, writes):
    return [*messages, *(message for write in writes for message in write)]


class Conversation(Counter):
    messages: Annotated[list, DeltaChannel(_extend)]


def decisions(folder, steps):
    return _runner(folder, Counter, lambda state: {"count": state["count"] + 1}, steps)


def store(folder, messages):
    def add(state):
        return {"count": state["count"] + 1, "messages": [messages[state["count"]]]}

    return _runner(folder, Conversation, add, len(messages))()


def _runner(folder, schema, step, steps):
    builder = StateGraph(schema).add_node("step", step).add_edge(START, "step")
    builder.add_conditional_edges("step", lambda state: END if state["count"] == steps else "step")
    graph = builder.compile(checkpointer=SqliteSaver(durable(f"{folder}/langgraph.db")))

    def run():
        config = {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": steps + 1}
        return graph.invoke({"count": 0}, config, durability="sync")["count"]

    return run
