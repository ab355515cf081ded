"""A temporary home, for a run that must leave nothing in the real one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from turnout.sandbox.files import remove_tree
from turnout.store.database import Database
from turnout.store.home import Home
from turnout.workflow.definition import Workflow, parse


class _ScratchHome(Home):
    """A home whose database starts as a copy, since applying the migrations takes longer than a short replay."""

    @cached_property
    def db(self) -> Database:
        self.path.mkdir(mode=0o700)
        self.sqlite_file.write_bytes(_empty_database())
        return super().db


@cache
def _empty_database() -> bytes:
    with TemporaryDirectory(prefix="turnout-schema-") as folder:
        (home := Home(folder, scratch=True)).db.close()  # which moves the write-ahead log into the file
        return home.sqlite_file.read_bytes()


@asynccontextmanager
async def scratch_home(prefix: str) -> AsyncIterator[Home]:
    """A home in a new temporary folder. Leaving the block closes its database and removes the folder."""
    root = Path(mkdtemp(prefix=prefix)).resolve()
    home = _ScratchHome(root / "home", scratch=True)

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
