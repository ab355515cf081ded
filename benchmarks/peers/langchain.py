"""The agent loop in LangChain."""

from typing import Annotated
from uuid import uuid4

from langchain.agents import AgentState, create_agent
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.message import _messages_delta_reducer  # private by name, but its documented use

from benchmarks.peers.common import MAX_TURNS, MODEL, durable, read_file


class DeltaState(AgentState):
    messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]


def agent(folder, deltas=False):
    reader = create_agent(
        ChatOpenAI(model=MODEL, use_responses_api=False),
        [read_file],
        checkpointer=SqliteSaver(durable(folder / "checkpoints.db")),
        state_schema=DeltaState if deltas else None,
    )

    def run(prompt):
        config = {"configurable": {"thread_id": str(uuid4())}, "recursion_limit": MAX_TURNS}
        reader.invoke({"messages": [{"role": "user", "content": prompt}]}, config, durability="sync")

    return run
