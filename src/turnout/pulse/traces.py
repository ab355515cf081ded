"""What each step of a run wrote and requested, in one form for a stored run and for a replayed case."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from turnout.engine.data.contents import files_in
from turnout.engine.http.exchanges import Exchange, exchanges_of
from turnout.engine.run import RunView
from turnout.errors import Failure
from turnout.journal.reader import entries, fold, workflow_of
from turnout.journal.state import RunState, VisitState
from turnout.pulse import documents
from turnout.replay import Case
from turnout.sandbox.files import open_beneath
from turnout.store import tables
from turnout.store.database import Database, Row

MAX_FILES = 20
SAMPLED_CHILDREN = 10

_ID = re.compile(r"(?<![^/_-])(?!v\d+(?:/|$))[^/.]*\d[^/.]*")


@dataclass(frozen=True)
class StepTrace:
    """The output files and HTTP exchanges of one visit."""

    step_id: str
    completed: bool
    files: dict[str, bytes]
    exchanges: list[Exchange]


def state_of(db: Database, run: Row) -> RunState | None:
    """The run's state, or None if it has been pruned."""
    return fold(run["id"], journal) if (journal := entries(db, run["id"])) else None


def view_of(db: Database, run: Row) -> RunView | None:
    return RunView(workflow_of(db, run), state) if (state := state_of(db, run)) else None


def children_of(db: Database, run: Row, visit: VisitState, status: str, limit: int) -> list[Row]:
    """A visit's items or branches. The run of a called workflow is not among them, since its steps are not ours."""
    rows = tables.runs.children(db, run["id"], visit.origin, status=status, limit=limit) if visit.batch else []
    return [row for row in rows if row["workflow_key"] == run["workflow_key"]]


def visits_within(db: Database, run: Row) -> Iterator[VisitState]:
    """A run's visits, with those of the first few items of each batch that completed and that failed."""
    state = state_of(db, run)
    for visit in state.visits if state else ():
        yield visit
        for status in ("completed", "failed"):
            for child in children_of(db, run, visit, status, SAMPLED_CHILDREN):
                yield from visits_within(db, child)


def of_run(db: Database, run: Row) -> Iterator[StepTrace]:
    """The traces of a run's main flow in order, with those of the first few completed items of each batch."""
    if (view := view_of(db, run)) is None:
        return
    exchanges = exchanges_of(db, view.id)
    for visit in (visit for visit in view.state.flow if not visit.retry):
        for child in children_of(db, run, visit, "completed", SAMPLED_CHILDREN):
            yield from of_run(db, child)
        files = {} if visit.batch else output_files(view.folder_of(visit))
        yield StepTrace(visit.step_id, visit.status == "completed", files, exchanges.get(visit.number, []))


def of_case(case: Case) -> dict[str, StepTrace]:
    """The traces of a case, by the name of their visit."""
    outputs = case.outputs_by_visit()
    return {
        name: StepTrace(visit.step_id, visit.ending.status == "completed", outputs.get(name, {}), case.exchanges(name))
        for name, visit in case.recording.visits.items()
    }


def output_files(folder: Path) -> dict[str, bytes]:
    """The first few files in a step's folder. One that is too large to parse is cut off."""
    files = {}
    with suppress(Failure, OSError):
        for path in islice(files_in(folder.parent, folder.name), MAX_FILES):
            with open_beneath(folder, name := path.partition("/")[2]) as file:
                files[name] = file.read(documents.MAX_BYTES + 1)
    return files


def endpoint_of(exchange: Exchange) -> str:
    """The method and path, as in "GET /orders/*". The host is left out because it may be a secret."""
    path = "/" + exchange.url.partition("?")[0].split("://")[-1].partition("/")[2]
    return f"{exchange.method} {without_ids(path)}"


def without_ids(path: str) -> str:
    """The path with `*` for each part that holds a digit, such as an id or a date."""
    return _ID.sub("*", path)
