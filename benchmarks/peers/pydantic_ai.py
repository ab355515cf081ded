"""The agent loop in pydantic-ai."""

import asyncio

from pydantic_ai import Agent, Tool, UsageLimits
from pydantic_ai_harness.step_persistence import SqliteStepStore, StepPersistence

from benchmarks.peers.common import MAX_TURNS, MODEL, durable, read_file_async


def agent(folder):
    loop = asyncio.Runner()
    # Given a path, the store would open a connection for each write.
    store = SqliteStepStore(connection=durable(folder / "steps.db", isolation_level=None), media_store=None)
    tool = Tool(read_file_async, name="read_file")
    reader = Agent(f"openai-chat:{MODEL}", tools=[tool], capabilities=[StepPersistence(store=store)])
    return lambda prompt: loop.run(reader.run(prompt, usage_limits=UsageLimits(request_limit=MAX_TURNS)))
