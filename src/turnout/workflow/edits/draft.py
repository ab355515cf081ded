"""A workflow being changed in memory. Nothing here writes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion
from turnout.workflow.definition import Workflow, parse
from turnout.workflow.edits.differences import Difference, differences
from turnout.workflow.edits.documents import Object, at, inner_flows, objects, with_inner_steps
from turnout.workflow.edits.rewriting import rewrite
from turnout.workflow.parsing import parse_json
from turnout.workflow.snapshot import EVALUATION_PLAN, MANIFEST, PLAN, STEP_CONFIG, Snapshot, verify_size


class Draft:
    """A snapshot's files, with the JSON documents as plain dicts that an edit changes in place."""

    def __init__(self, folder: Path, snapshot: Snapshot) -> None:
        self.folder = folder
        self.base = snapshot
        self.notes: list[str] = []
        """Consequences that the caller did not spell out, and should know of."""
        self.added: set[str] = set()
        """The ids of the steps that are new in this draft."""
        self.reverts: str | None = None
        """The id of the change that this draft undoes."""
        self._documents: dict[str, Object] = {}
        self._texts: dict[str, str | None] = {}

    def document(self, name: str) -> Object:
        """One of the JSON files. An absent one is empty, and is created if it gains anything."""
        if name not in self._documents:
            self._documents[name] = _document(self.base, name)
        return self._documents[name]

    @property
    def plan(self) -> Object:
        return self.document(PLAN)

    @property
    def manifest(self) -> Object:
        return self.document(MANIFEST)

    def text(self, name: str) -> str | None:
        return self._texts[name] if name in self._texts else _text(self.base, name)

    def write(self, name: str, text: str | None) -> None:
        """Replace a file that is not one of the JSON documents. None removes it."""
        self._texts[name] = text

    def walk(self) -> Iterator[tuple[str, Object]]:
        """Every step of the plan with its id, orphans, sub-agents and inner steps included."""
        for step in objects(self.plan.get("steps")) + objects(self.plan.get("orphan_steps")):
            yield from with_inner_steps(step, step.get("id"))

    def flows(self) -> dict[str, Object]:
        """Each object that has "steps": the plan, under "", and then every batch and branch, by its scope's name."""
        return {"": self.plan} | {name: owner for _, step in self.walk() for name, owner in inner_flows(step).items()}

    def steps(self) -> dict[str, Object]:
        """The plan's steps and the evaluation steps."""
        scorers = objects(self.document(EVALUATION_PLAN).get("steps"))
        return {str(step.get("id")): step for step in scorers} | dict(self.walk())

    def step(self, step_id: str, *, evaluation: bool = False) -> Object:
        steps = self.steps() if evaluation else dict(self.walk())
        if step_id not in steps:
            raise Refusal(ErrorCode.UNKNOWN_STEP, f'There is no step "{step_id}". {suggestion(step_id, steps)}')
        return steps[step_id]

    def configs(self) -> dict[str, Object]:
        entries = objects(self.document(STEP_CONFIG).get("steps"))
        return {str(e.get("id")): found for e in entries if isinstance(found := at(e, "agent_configs"), dict)}

    def change(self) -> "Change":
        """Turn the edits into a change. It is refused if the workflow loaded before it and would not after."""
        files, diff = dict(self.base.files), []
        try:
            for name, document in self._documents.items():
                if found := list(differences(name, [], _document(self.base, name), document)):
                    files[name] = rewrite(files.get(name), document)
                    diff += found
            for name, text in self._texts.items():
                diff += differences(name, [], _text(self.base, name), text)
                if text is None:
                    files.pop(name, None)
                else:
                    files[name] = text.encode()
        except UnicodeEncodeError:
            raise Refusal(
                ErrorCode.INVALID_ARGUMENTS, "The edit holds half of a Unicode surrogate pair. Send valid Unicode text."
            ) from None
        verify_size(files)
        written = {each.file: files.get(each.file) for each in diff}
        change = Change(self.folder, self.base, Snapshot.of(files), diff, self.notes, written, self.reverts)
        if isinstance(change.outcome, Refusal) and isinstance(change.original, Workflow):
            raise change.outcome.prefixed("Nothing was changed, because after this edit")
        return change


@dataclass(frozen=True)
class Change:
    """The result of editing a draft: the snapshots before and after, and the files to write."""

    folder: Path
    before: Snapshot
    after: Snapshot
    diff: list[Difference]
    notes: list[str]
    files: Mapping[str, bytes | None]
    """What to write. None removes a file."""
    reverts: str | None = None

    @cached_property
    def outcome(self) -> Workflow | Refusal:
        """The changed workflow, or why it still does not load."""
        return _outcome(self.folder, self.after)

    @cached_property
    def original(self) -> Workflow | Refusal:
        """The workflow as it was, or why it did not load."""
        return _outcome(self.folder, self.before)

    @property
    def workflow(self) -> Workflow:
        if isinstance(self.outcome, Refusal):
            raise self.outcome
        return self.outcome

    @cached_property
    def sides(self) -> tuple[Draft, Draft]:
        """The plain JSON before and after, for reading only."""
        return Draft(self.folder, self.before), Draft(self.folder, self.after)


def _outcome(folder: Path, snapshot: Snapshot) -> Workflow | Refusal:
    try:
        return parse(folder, snapshot)
    except Refusal as refusal:
        return refusal


def _document(snapshot: Snapshot, name: str) -> Object:
    document = parse_json(snapshot.files.get(name, b"{}"), name)
    if not isinstance(document, dict):
        raise Refusal(ErrorCode.INVALID_FILE, f"{name}: the top level is not an object in {{ }}. Correct that by hand.")
    return document


def _text(snapshot: Snapshot, name: str) -> str | None:
    try:
        return snapshot.files[name].decode() if name in snapshot.files else None
    except UnicodeDecodeError:
        raise Refusal(ErrorCode.INVALID_FILE, f"{name} is not UTF-8 text. Save the file as UTF-8.") from None
