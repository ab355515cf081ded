"""The format of a case, which is a recorded run, and reading and writing its folder under tests/."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field

from turnout.engine.data.contents import LeftOut, files_in, read_whole, why
from turnout.engine.data.snapshots import MAX_BYTES, MAX_FILES
from turnout.engine.http.exchanges import Exchange
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.workflow.form import FieldValue
from turnout.workflow.parsing import parse_json, validate

FORMAT = 1
TESTS = "tests"
CASE_FILE = "case.json"
GIT_ATTRIBUTES = {".gitattributes": b"* -text\n"}
"""Outputs are compared byte for byte, so git must not convert their line ends, as `text=auto` or `autocrlf` would."""

Row = dict[str, str | int | float | None]


class CaseModel(BaseModel, extra="forbid"):
    """A part of case.json. An unknown key is an error, because people edit that file."""


class RecordedCall(CaseModel):
    """A call of a tool by an agent or a script, with its result."""

    name: str
    arguments: dict[str, Any] | str
    ok: bool = True
    result: str | None = None
    """None if the call never returned."""
    attachments: dict[str, str] = {}
    """Media types, by the case's file."""
    made: list[str] = []
    """The case's files that this call wrote."""


class Prompt(CaseModel):
    """A message that an agent was sent."""

    prompt: str


class Reply(CaseModel):
    """A model's reply, with the tool calls that it made."""

    reply: str
    calls: list[RecordedCall] = []


class Answer(CaseModel):
    """A person's answer to a question. It is None if time ran out."""

    answer: str | None
    note: str | None = None
    fields: dict[str, FieldValue | None] = {}
    files: dict[str, str] = {}
    """The new text of each file that was edited."""


class Ending(CaseModel):
    """How a visit ended."""

    status: str
    route: str | None = None
    code: str | None = None
    error: str | None = None
    """The last line of the message, which says what went wrong without saying where in the code."""
    failed_checks: list[str] = []

    def is_repeated_by(self, now: "Ending") -> bool:
        """The error's text is left to the caller, since it counts only where a script wrote it."""
        same_checks = not self.failed_checks or self.failed_checks == now.failed_checks
        return (self.status, self.route, self.code) == (now.status, now.route, now.code) and same_checks


class RecordedVisit(CaseModel):
    """All that one visit to a step got from outside the workflow, and how it ended."""

    step_id: str
    ending: Ending
    answers: dict[str, Answer] = {}
    script_calls: list[RecordedCall] = []
    requests: list[Exchange] = []
    """A script's HTTP exchanges. Their bodies are files of the case."""
    called_with: dict[str, Any] | None = None
    """For a step that calls another workflow: which, and with what variables and routes."""
    settings: str | None = None
    """A digest of the settings that shape what an agent does."""
    briefing: str | None = None
    """The part of the agent's system prompt that comes from the workflow."""
    conversation: list[Prompt | Reply] = Field(default=[], validation_alias=AliasChoices("conversation", "talk"))
    """Cases that 0.1.0 recorded call this `talk`."""

    @property
    def calls(self) -> list[RecordedCall]:
        return [
            *self.script_calls,
            *(call for said in self.conversation if isinstance(said, Reply) for call in said.calls),
        ]


class RecordedChild(CaseModel):
    """An item of a batch or a branch of a parallel step. Its visits are among the case's, under its own name."""

    path: list[str]
    cancelled: bool = False
    spill: list[str] = []
    """Its files in spill/."""


class RecordedRequest(CaseModel):
    """What the run was started with."""

    run_date: str
    attended: bool = True
    group_name: str | None = None
    route_selections: dict[str, str] = {}
    human_inputs: dict[str, str] = {}
    variables: dict[str, str] = {}


class Volatile(CaseModel):
    """What differs by itself from run to run, and is left out of comparisons."""

    fields: list[str]
    """JSON keys, at any depth."""
    files: list[str]
    """Patterns for the end of a path. Such a file is not compared at all."""
    columns: list[str]
    """Patterns for `table.column`."""
    values: dict[str, list[str]] = {}
    """By file or request, the selectors of single values. See volatile.py."""
    names: list[str] = []
    """Patterns for the paths of files whose name varies. Their content is still compared."""

    def listed(self) -> list[str]:
        values = (f"{place}: {selector}" for place, selectors in self.values.items() for selector in selectors)
        return [*self.fields, *self.files, *self.columns, *values, *self.names]


class TableChanges(CaseModel):
    """An updated row is one that was removed and one that was added."""

    added: list[Row] = []
    removed: list[Row] = []


class Changes(CaseModel):
    """What a run did to the workflow's data, apart from the files that it wrote."""

    tables: dict[str, TableChanges] = {}
    removed_files: list[str] = []


class Recording(CaseModel):
    """The content of case.json."""

    format: Literal[1]
    volatile: Volatile
    request: RecordedRequest
    path: list[str]
    visits: dict[str, RecordedVisit]
    changes: Changes
    stand_ins_suffice: bool = False
    """The unchanged workflow passed with stand-ins for its secrets, so they explain no later difference."""
    children: dict[str, RecordedChild] = {}
    taken_keys: dict[str, list[str]] = {}
    """By `for_each` step, the keys that `once_per_key` skipped because another run had them."""


@dataclass(frozen=True)
class Case:
    """A recorded run: its case.json and its files."""

    name: str
    recording: Recording
    files: dict[str, bytes]
    """Under before/, after/ (only what changed), inputs/, outputs/<visit>/, http/<visit>/ and spill/."""

    @property
    def step_ids(self) -> set[str]:
        return {visit.step_id for visit in self.recording.visits.values()}

    @property
    def routes(self) -> set[tuple[str, str]]:
        return {(visit.step_id, visit.ending.route) for visit in self.recording.visits.values() if visit.ending.route}

    def exchanges(self, visit: str) -> list[Exchange]:
        """A visit's HTTP exchanges, with their bodies."""
        return [
            replace(
                each,
                request_body=self.files.get(body_file(visit, each, "request"), b""),
                response_body=self.files.get(body_file(visit, each, "response"), b""),
            )
            for each in (self.recording.visits[visit].requests if visit in self.recording.visits else ())
        ]

    def outputs_by_visit(self) -> dict[str, dict[str, bytes]]:
        """The files that each visit wrote, by the visit's name and then by their path in its folder."""
        outputs: dict[str, dict[str, bytes]] = {}
        for path, data in self.under("outputs").items():
            visit, _, inner = path.partition("/")
            outputs.setdefault(visit, {})[inner] = data
        return outputs

    def under(self, folder: str) -> dict[str, bytes]:
        """The files in one of the case's folders, by their path in it."""
        start = f"{folder}/"
        return {name.removeprefix(start): data for name, data in self.files.items() if name.startswith(start)}


def body_file(visit: str, exchange: Exchange, side: str) -> str:
    return f"http/{visit}/{exchange.number}.{side}"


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
        raise LeftOut(f"it has more than {MAX_BYTES >> 20} MB of data or {MAX_FILES:,} files")


def write_tree(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def save_case(folder: Path, case: Case, *, overwrite: bool = False) -> Path:
    """Write the case into a workflow's folder, whole or not at all."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", case.name):
        raise Refusal(ErrorCode.INVALID_NAME, f'Name the case with letters, digits, "-" and "_", not "{case.name}".')
    if (target := folder / TESTS / case.name).exists() and not overwrite:
        raise Refusal(ErrorCode.CASE_EXISTS, f"{target} exists already. Choose another --name, or delete it first.")
    text = case.recording.model_dump_json(indent=2, exclude_defaults=True) + "\n"
    target.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        write_tree(draft := Path(scratch, case.name), case.files | GIT_ATTRIBUTES | {CASE_FILE: text.encode()})
        if target.exists():
            target.rename(Path(scratch, ".replaced"))
        shutil.move(draft, target)
    return target


def saved_cases(folder: Path) -> list[Case]:
    return [load_case(folder / TESTS / name) for name in case_names(folder)]


def case_names(folder: Path) -> list[str]:
    return [path.parent.name for path in sorted((folder / TESTS).glob(f"*/{CASE_FILE}"))]


def load_case(folder: Path) -> Case:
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
