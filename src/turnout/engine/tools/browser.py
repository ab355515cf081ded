"""A visit's own browser: Playwright's MCP server and a headless Chromium, inside the sandbox."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from turnout.agents.mcp.connection import Connection, Server
from turnout.agents.mcp.transports import over_stdio
from turnout.agents.tools import Tool
from turnout.engine.context import StepContext
from turnout.engine.environment.programs import PLAYWRIGHT_MCP, headless_chromium, npm_program
from turnout.engine.environment.secrets import reveal
from turnout.engine.environment.workspace import temporary_home
from turnout.sandbox.environment import inherited_environment
from turnout.sandbox.files import real_path
from turnout.sandbox.policy import Policy
from turnout.sandbox.process import Process, start_process
from turnout.sandbox.programs import installation_paths
from turnout.store.browser_sessions import merged_state
from turnout.workflow.steps import Step

TIMEOUT_SECONDS = 300
LEFT_OUT = frozenset({"browser_run_code_unsafe"})
"""It runs code outside the page, which a step that has no shell must not be able to do."""

OPTIONS = (
    "--headless",
    "--isolated",
    "--no-sandbox",  # Chromium's own cannot start inside Turnout's
    "--no-webmcp",
    "--snapshot-mode=none",  # or every action would leave a file among the step's outputs
    "--codegen=none",
    "--timeout-action=30000",
)


@asynccontextmanager
async def open_browser(ctx: StepContext[Step], policy: Policy) -> AsyncIterator[Sequence[Tool]]:
    """The browser's tools. Chromium starts with the first call, and ends when the block is left."""
    state = merged_state(await reveal(ctx.run, ctx.config.browser_sessions))
    server = Server("browser", TIMEOUT_SECONDS, lambda log: over_stdio(_start(ctx, policy, state), log))
    connection = Connection(server, ctx.journal.mask)
    try:
        yield [
            Tool(name, each.description or "", each.input_schema, partial(connection.call, name))
            for name, each in (await connection.tools()).items()
            if name not in LEFT_OUT
        ]
    finally:
        await connection.close()


@asynccontextmanager
async def _start(ctx: StepContext[Step], policy: Policy, state: object) -> AsyncIterator[Process]:
    """Of what the step can reach it has only the output folder, and it has none of the step's variables."""
    server, chromium, installation = await asyncio.to_thread(_programs)
    folder = Path(real_path(ctx.folder))
    async with temporary_home(ctx.run.id) as home:
        await asyncio.to_thread((home / "state.json").write_text, json.dumps(state))
        await ctx.journal.commit()
        paths = [f"--executable-path={chromium}", f"--output-dir={folder}", f"--storage-state={home}/state.json"]
        async with start_process(
            [str(server), *OPTIONS, *paths],
            cwd=folder,
            env=inherited_environment(()) | {"HOME": str(home), "TMPDIR": str(home)},
            policy=replace(policy, read=tuple(installation), write=(folder, home), sockets=()),
            tag=ctx.run.id,
        ) as process:
            yield process


def _programs() -> tuple[Path, Path, list[Path]]:
    server, chromium = npm_program(PLAYWRIGHT_MCP), headless_chromium()
    return server, chromium, [*installation_paths(server), chromium.resolve().parent]
