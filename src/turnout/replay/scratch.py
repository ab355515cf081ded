"""A temporary home, for a run that must leave nothing in the real one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import mkdtemp

from turnout.sandbox.files import remove_tree
from turnout.store.home import Home
from turnout.workflow.definition import Workflow, parse


@asynccontextmanager
async def scratch_home(prefix: str) -> AsyncIterator[Home]:
    """A home in a new temporary folder. Leaving the block closes its database and removes the folder."""
    root = Path(mkdtemp(prefix=prefix)).resolve()
    home = Home(root / "home", scratch=True)

    def discard() -> None:
        home.close()
        remove_tree(root)

    try:
        yield home
    finally:
        await asyncio.shield(asyncio.to_thread(discard))


def relocated(workflow: Workflow, scratch: Home) -> Workflow:
    """The same definition, with its folder beside the scratch home. No file is copied."""
    return parse(scratch.path.parent / "copy" / workflow.folder.name, workflow.snapshot)
