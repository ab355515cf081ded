"""The agent loop in the OpenAI Agents SDK."""

import asyncio
from uuid import uuid4

from agents import Agent, OpenAIChatCompletionsModel, Runner, SQLiteSession, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

from benchmarks.peers.common import MAX_TURNS, MODEL, read_file_async


def agent(folder):
    set_tracing_disabled(True)
    loop, sessions = asyncio.Runner(), []
    tool = function_tool(read_file_async, name_override="read_file")
    reader = Agent(name="reader", model=OpenAIChatCompletionsModel(MODEL, AsyncOpenAI()), tools=[tool])

    def run(prompt):
        session = SQLiteSession(str(uuid4()), folder / "sessions.db")
        loop.run(Runner.run(reader, prompt, session=session, max_turns=MAX_TURNS))
        sessions.append(session)  # kept open, or SQLite would drop the index in which commits are counted

    return run
