"""Starting a script with the HTTP hooks, and storing what they logged."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal

from turnout.engine.context import ProcessExtras, StepContext
from turnout.engine.http.exchanges import Exchange, to_row
from turnout.store.masking import Mask
from turnout.store.tables import http_exchanges
from turnout.workflow.steps import Step

HOOKS = Path(__file__).resolve().with_name("hooks")


def wants_hooks(ctx: StepContext[Step]) -> bool:
    return ctx.config.record_http and ctx.config.network


def with_hooks(ctx: StepContext[Step], mode: Literal["record", "replay"], descriptor: int) -> ProcessExtras:
    """What makes a script's interpreter load one of the modules in hooks/, which talks to Turnout on `descriptor`."""
    _compile_hooks()
    passed = os.environ.get("PYTHONPATH") if "PYTHONPATH" in ctx.config.pass_env else None
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(HOOKS), passed])), "TURNOUT_HTTP": f"{mode}:{descriptor}"}
    return ProcessExtras(env, [descriptor], [HOOKS])


@asynccontextmanager
async def recording(ctx: StepContext[Step]) -> AsyncIterator[ProcessExtras]:
    """Record the script that is run in this block, even if it fails or is stopped."""
    if not wants_hooks(ctx):
        yield ProcessExtras()
        return
    # The log has no name, so no other step can open it, and a crash leaves no credential on the disk.
    with TemporaryFile("a+b") as log:
        try:
            yield with_hooks(ctx, "record", log.fileno())
        finally:
            if os.fstat(log.fileno()).st_size:
                await store(ctx, await asyncio.to_thread(_read, log, ctx.journal.mask))


async def store(ctx: StepContext[Step], exchanges: Iterable[Exchange]) -> None:
    rows = await asyncio.to_thread(lambda: [to_row(ctx.run.id, ctx.visit.number, each) for each in exchanges])
    await ctx.run.home.writer.write(ctx.run.state.created.workflow_key, partial(http_exchanges.insert, rows=rows))


def _read(log: IO[bytes], mask: Mask) -> list[Exchange]:
    # Imported here because the parser takes longer to load than a script without HTTP takes to run.
    from turnout.engine.http.redaction import Redactor
    from turnout.engine.http.wire import read_log

    log.seek(0)
    return list(map(Redactor(mask), read_log(log)))


@cache
def _compile_hooks() -> None:
    """A sandboxed script cannot write bytecode, so without this it would compile the hooks at every start."""
    for path in HOOKS.glob("*.py"):
        SourceFileLoader(path.stem, str(path)).get_code(path.stem)
