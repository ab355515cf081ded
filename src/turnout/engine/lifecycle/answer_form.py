"""Checks on what comes with an answer: its fields, its edited files, and the step's gate. All of this blocks."""

import json
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from turnout.engine.executors.human_input import response_content, response_to
from turnout.engine.executors.question_files import MAX_TEXT_BYTES, approved_bytes, shown_text
from turnout.engine.gates.checking import MAX_FAILURES, as_list, file_failures
from turnout.engine.gates.json_checks import schema_violations
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, quoted, suggestion
from turnout.journal.events import AskedField, KeptFile, QuestionAsked
from turnout.journal.state import QuestionState
from turnout.sandbox.files import open_beneath
from turnout.workflow.form import FieldValue, read_value
from turnout.workflow.json_schema import Schema
from turnout.workflow.parsing import parse_json
from turnout.workflow.plan import Plan
from turnout.workflow.steps import Asker

GivenFields = Mapping[str, FieldValue | None]


def read_fields(asked: QuestionAsked, given: GivenFields) -> dict[str, FieldValue | None]:
    """A value of the right type for each of the question's fields. All that is wrong is refused in one message."""
    fields, values = {each["name"]: each for each in asked.fields or ()}, {}
    problems = [f'This question has no field "{name}". {suggestion(name, fields)}' for name in given.keys() - fields]
    for name, field in fields.items():
        try:
            values[name] = read_field(field, given.get(name, field["default"]))
        except ValueError as error:
            named = f'"{name}"' if field["label"] == name else f'"{field["label"]}" ({name})'
            problems.append(f"The field {named} {error}")
    if problems:
        raise Refusal(ErrorCode.INVALID_ANSWER, "\n".join(problems).strip())
    return values


def read_field(field: AskedField, value: FieldValue | None) -> FieldValue | None:
    """A ValueError has the rest of a sentence about the field."""
    if value is not None and str(value).strip():
        return read_value(value, field["type"], field["choices"])
    if field["required"]:
        raise ValueError("needs a value.")
    return None


def read_edits(asked: QuestionAsked, run_folder: Path, given: Mapping[str, str]) -> dict[str, str]:
    """The new text of each file that the person has really changed."""
    files, edits = {posixpath.normpath(file["name"]): file for file in asked.files or ()}, {}
    for name, text in given.items():
        if not (file := files.get(posixpath.normpath(name))) or not file["editable"]:
            raise _not_editable(name, list(files.values()))
        if re.search("[\0\ud800-\udfff]", text) or len(text.encode()) > MAX_TEXT_BYTES:
            raise Refusal(ErrorCode.INVALID_ANSWER, f"{name} must be text of up to {MAX_TEXT_BYTES >> 20} MB.")
        # Browsers and chat forms change line ends. That is no edit, and an edit keeps the kind that the file had.
        shown, lines = shown_text(run_folder, file), _with_lf(text)
        if lines != _with_lf(shown):
            _verify_still_json(name, shown, lines)
            edits[file["name"]] = lines.replace("\n", "\r\n") if 2 * shown.count("\r\n") > shown.count("\n") else lines
    return edits


def _verify_still_json(name: str, shown: str, edited: str) -> None:
    """A stray comma would fail a later step, when the question can no longer be answered again."""
    is_json = name.lower().endswith(".json") and not _violations(name, shown, {})
    if is_json and (problems := _violations(name, edited, {})):
        raise Refusal(ErrorCode.INVALID_ANSWER, f"The edit is not valid JSON, so nothing was answered. {problems[0]}")


def verify_gate(step: Asker, question: QuestionState, run_folder: Path) -> None:
    """Refuse an answer whose outputs would fail the step's file checks. `question` has the answer applied."""
    if not (step.validation_schema and question.closed):
        return
    content = json.dumps(response_content(step, question.asked.question, response_to(question))).encode()
    editable = (
        file for file in question.asked.files or () if file["name"] in step.editable and file["size"] is not None
    )
    edits = question.closed.files or {}
    outputs = dict.fromkeys(step.outputs, content) | {
        file["name"]: approved_bytes(run_folder, file, edits) for file in editable
    }
    with TemporaryDirectory(prefix="turnout-answer-") as folder:
        for name, data in outputs.items():
            with open_beneath(Path(folder), name, "wb") as file:
                file.write(data)
        failures = file_failures(Path(folder), step.validation_schema)
    if failures:
        message = f'The answer does not pass the checks of step "{step.id}". Correct it and answer again.'
        raise Refusal(ErrorCode.INVALID_ANSWER, f"{message}\n{as_list(failures[:MAX_FAILURES])}")


def verify_typed_edits(plan: Plan, edits: Mapping[str, str]) -> None:
    """Refuse an edit that breaks the `output_schema` of the step that wrote the file. Later steps rely on it."""
    for name, text in edits.items():
        step_id, _, inner = name.partition("/")
        writers = [each for each in plan.writers.get(inner, ()) if each == step_id] or plan.writers.get(name, [])
        schemas = [plan.by_id[writer].output_format for writer in writers]
        # Several steps may write one name, each in its own way, so the edit has to suit only one of them.
        failures = [_violations(name, text, schema) if schema else [] for schema in schemas]
        if failures and all(failures):
            message = f"The edited {name} does not match its output_schema. Correct it and answer again."
            raise Refusal(ErrorCode.INVALID_ANSWER, f"{message}\n{as_list(failures[0][:MAX_FAILURES])}")


def _violations(name: str, text: str, schema: Schema) -> list[str]:
    try:
        return [message for _, message in schema_violations(parse_json(text.encode(), name), schema)]
    except Refusal as refusal:
        return [refusal.message]


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _not_editable(name: str, files: list[KeptFile]) -> Refusal:
    editable = [file["name"] for file in files if file["editable"]]
    remedy = f"You can edit {quoted(editable)}." if editable else "This question has no file to edit."
    rule = (
        f'It must be in the step\'s "editable", be Unicode text of up to {MAX_TEXT_BYTES >> 20} MB and hold no secret.'
    )
    return Refusal(ErrorCode.INVALID_ANSWER, f'"{name}" cannot be edited. {remedy} {rule}')
