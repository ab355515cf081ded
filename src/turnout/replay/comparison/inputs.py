"""A comparison's inputs as cases: saved ones, recent runs, or rows of variables, which have nothing recorded."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from turnout.engine.data.contents import masked_file, read_whole, why
from turnout.engine.data.database_copy import copy_database
from turnout.engine.data.snapshots import data_files, input_names, snapshot_paths
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.replay import case as c
from turnout.replay.calibration import calibrate
from turnout.replay.capturing import capture
from turnout.replay.comparison.creation import stored_rows
from turnout.reports.comparisons import ComparisonRequest
from turnout.store import tables
from turnout.store.snapshots import BEFORE
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import DATABASE

GOOD_RUNS = 5


class ComparisonInputs:
    """Gives each input as a case, only when its turn comes. Making this object blocks."""

    def __init__(self, run: OwnedRun, request: ComparisonRequest, variants: Sequence[Workflow]) -> None:
        self._run, self._request = run, request
        self._rows = stored_rows(run)
        self._data = _current_data(run, variants) if self._rows else {}
        self.good_cases = _good_cases(run)
        """They answer the HTTP writes of a step that an input has no recording of."""

    async def case(self, position: int) -> c.Case:
        """Refuses if the case has been deleted, or the run cannot be recorded."""
        home, name = self._run.home, self._request.inputs[position]
        if self._request.source == "cases":
            return await asyncio.to_thread(c.load_case, self._run.workflow.folder / c.TESTS / name)
        if self._request.source == "runs":
            return (await calibrate(home, name, await asyncio.to_thread(capture, home, name)))[0]
        volatile = c.Volatile(fields=["answered_at"], files=[], columns=[])
        recording = c.Recording(
            format=1, volatile=volatile, request=self._rows[position], path=[], visits={}, changes=c.Changes()
        )
        return c.Case(name, recording, self._data)


def _good_cases(run: OwnedRun) -> list[c.Case]:
    """The latest completed runs, with nothing but their HTTP exchanges."""
    cases, key = [], run.state.created.workflow_key
    for row in tables.runs.newest(run.home.db, key, "run", GOOD_RUNS, statuses=["completed"], unpruned=True):
        with suppress(Refusal):
            case = capture(run.home, row["id"])
            bodies = {name: data for name, data in case.files.items() if name.startswith("http/")}
            cases.append(c.Case(case.name, case.recording, bodies))
    return cases


def _current_data(run: OwnedRun, variants: Sequence[Workflow]) -> dict[str, bytes]:
    """The workflow's data as a run would find it now, as the before/ files of a case."""
    folder, files, size = run.workflow.folder, dict[str, bytes](), 0
    name = "."
    try:
        for name in set(data_files(folder, snapshot_paths(run, BEFORE).union(*map(input_names, variants)))):
            files[f"{BEFORE}/{name}"] = data = _read_masked(run, name)
            c.verify_size(size := size + len(data), len(files))
    except (Failure, OSError) as error:
        raise Failure(
            ErrorCode.CANNOT_RECORD, f"The workflow's data cannot be copied at {name}: {why(error)}."
        ) from None
    return files


def _read_masked(run: OwnedRun, name: str) -> bytes:
    path, mask = run.workflow.folder / name, run.journal.mask
    if name != DATABASE:
        return masked_file(mask, read_whole(path))
    with TemporaryDirectory() as temporary:
        copy_database(path, copy := Path(temporary).resolve() / path.name, mask)
        return read_whole(copy)
