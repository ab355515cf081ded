"""A recorded run, and its folder under tests/."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from turnout.engine.data.contents import LeftOut, files_in, read_whole, why
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.workflow.parsing import parse_json, validate

FORMAT = 1
TESTS = "tests"
CASE_FILE = "case.json"
MAX_BYTES = 64 * 2**20
MAX_FILES = 20_000

Row = dict[str, str | int | float | None]


class Part(BaseModel, extra="forbid"):
    pass


class RecordedCall(Part):
    name: str
    arguments: dict[str, Any] | str
    ok: bool = True
    result: str | None = None
    """None if the call never returned."""
    attachments: dict[str, str] = {}
    """Media types, by the case's file."""
    made: list[str] = []
    """The case's files that this call wrote."""


class Prompt(Part):
    prompt: str


class Reply(Part):
    reply: str
    calls: list[RecordedCall] = []


class Answer(Part):
    answer: str | None
    note: str | None = None


class Ending(Part):
    status: str
    route: str | None = None
    code: str | None = None
    error: str | None = None
    """The last line of the message, which says what went wrong without saying where in the code."""


class RecordedVisit(Part):
    step_id: str
    ending: Ending
    answers: dict[str, Answer] = {}
    script_calls: list[RecordedCall] = []
    settings: str | None = None
    """A digest of the settings that shape what an agent does."""
    briefing: str | None = None
    conversation: list[Prompt | Reply] = Field(default=[], validation_alias=AliasChoices("conversation", "talk"))
    """Cases that 0.1.0 recorded call this `talk`."""

    @property
    def calls(self) -> list[RecordedCall]:
        return [
            *self.script_calls,
            *(call for said in self.conversation if isinstance(said, Reply) for call in said.calls),
        ]


class RecordedRequest(Part):
    run_date: str
    attended: bool = True
    group_name: str | None = None
    route_selections: dict[str, str] = {}
    human_inputs: dict[str, str] = {}
    variables: dict[str, str] = {}


class Volatile(Part):
    fields: list[str]
    files: list[str]
    columns: list[str]


class TableChanges(Part):
    added: list[Row] = []
    removed: list[Row] = []


class Changes(Part):
    tables: dict[str, TableChanges] = {}
    removed_files: list[str] = []


class Recording(Part):
    format: Literal[1]
    volatile: Volatile
    request: RecordedRequest
    path: list[str]
    visits: dict[str, RecordedVisit]
    changes: Changes


@dataclass(frozen=True)
class Case:
    name: str
    recording: Recording
    files: dict[str, bytes]
    """Under before/, after/ (only what changed), outputs/<visit>/ and spill/."""

    @property
    def step_ids(self) -> set[str]:
        return {visit.step_id for visit in self.recording.visits.values()}

    @property
    def routes(self) -> set[tuple[str, str]]:
        return {(visit.step_id, visit.ending.route) for visit in self.recording.visits.values() if visit.ending.route}

    def under(self, folder: str) -> dict[str, bytes]:
        start = f"{folder}/"
        return {name.removeprefix(start): data for name, data in self.files.items() if name.startswith(start)}


def read_tree(folder: Path) -> dict[str, bytes]:
    """The regular files in a folder, by their path in it."""
    files, size = {}, 0
    for name in files_in(folder.parent, folder.name):
        files[name.partition("/")[2]] = data = read_whole(folder.parent / name)
        size += len(data)
        verify_size(size, len(files))
    return files


def verify_size(size: int, count: int) -> None:
    if size > MAX_BYTES or count > MAX_FILES:
        raise LeftOut(f"its files pass {MAX_BYTES >> 20} MB or {MAX_FILES} in number")


def write_tree(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def save_case(folder: Path, case: Case) -> Path:
    """Write the case into a workflow's folder, whole or not at all."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", case.name):
        raise Refusal(ErrorCode.INVALID_NAME, f'Name the case with letters, digits, "-" and "_", not "{case.name}".')
    if (target := folder / TESTS / case.name).exists():
        raise Refusal(ErrorCode.CASE_EXISTS, f"{target} exists already. Choose another --name, or delete it first.")
    text = case.recording.model_dump_json(indent=2, exclude_defaults=True) + "\n"
    target.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        write_tree(draft := Path(scratch, case.name), case.files | {CASE_FILE: text.encode()})
        shutil.move(draft, target)
    return target


def saved_cases(folder: Path) -> list[Case]:
    return [_load(path.parent) for path in sorted((folder / TESTS).glob(f"*/{CASE_FILE}"))]


def _load(folder: Path) -> Case:
    place = f"{TESTS}/{folder.name}/{CASE_FILE}"
    try:
        files = read_tree(folder)
    except (Failure, OSError) as error:
        raise Refusal(ErrorCode.INVALID_FILE, f"{TESTS}/{folder.name} cannot be read: {why(error)}.") from None
    document = parse_json(files.pop(CASE_FILE, b""), place)
    if isinstance(document, dict) and document.get("format") != FORMAT:
        raise Refusal(
            ErrorCode.INVALID_FILE, f"{place} is not in format {FORMAT}. Upgrade Turnout, or record the case again."
        )
    case = Case(folder.name, validate(Recording, document, place), files)
    named = {name for v in case.recording.visits.values() for c in v.calls for name in (*c.made, *c.attachments)}
    for name in named - files.keys():
        raise Refusal(
            ErrorCode.INVALID_FILE, f"{place} names {name}, which is missing. Restore it, or record the case again."
        )
    return case
