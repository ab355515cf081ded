"""The folders that a run's processes get as HOME and TMPDIR."""

import asyncio

from turnout.engine.environment.workspace import clear_leftovers, temporary_home
from turnout.journal.lineage import called_id, inner_id
from turnout.journal.writer import new_run_id


def test_clearing_up_after_a_run_spares_the_folders_of_its_children():
    parent = new_run_id(0)

    async def remaining():
        async with (
            temporary_home(parent) as own,
            temporary_home(called_id(parent, 3)) as called,
            temporary_home(inner_id(parent, 3, 1)) as item,
        ):
            clear_leftovers(parent)
            return own.exists(), called.exists(), item.exists()

    assert asyncio.run(remaining()) == (False, True, True)
