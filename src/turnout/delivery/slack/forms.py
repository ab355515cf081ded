"""The Slack modal in which a person edits files and fills in fields, and how to read what they submit."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, Self

from turnout.delivery.questions import LoadedQuestion, option_value
from turnout.delivery.slack import blocks
from turnout.delivery.slack.blocks import Block
from turnout.delivery.slack.messages import OPEN_NEXT
from turnout.reports.runs import QuestionField

MAX_TITLE = 24
MAX_SELECT_OPTIONS = 100
MAX_EDITABLE = 20
"""With 50 fields and the previews, that stays within a modal's 100 blocks."""

ANSWER_BLOCK, NOTE_BLOCK = "answer", "note"
_INPUT = "input"


@dataclass(frozen=True)
class FormState:
    """What a form is for. Slack keeps it with the modal, so any server can handle the submission."""

    question_id: str
    option: int | None = None
    """The option whose button opened the form."""
    offers_next: bool = False

    @classmethod
    def of_view(cls, view: Mapping[str, Any]) -> Self:
        return cls(**json.loads(view["private_metadata"]))

    def label(self, question: LoadedQuestion) -> str | None:
        """The text of the option whose button opened the form."""
        return question.detail.options[self.option - 1] if self.option else None


def form(question: LoadedQuestion, state: FormState, notice: str | None = None) -> Block:
    """The form. Slack keeps what has been typed when it is shown again with a notice."""
    detail, editable = question.detail, _editable(question)
    content = [blocks.paragraph(notice, bold=True)] if notice else []
    content += blocks.question_blocks(question, {k: v for k, v in detail.context.items() if k not in editable})
    if too_long := [name for name in detail.editable if name not in editable]:
        advice = (
            f"Slack cannot edit {', '.join(too_long)}, as its forms hold 3,000 characters. Use the question's page."
        )
        content.append(blocks.paragraph(advice))
    for number, (name, text) in enumerate(editable.items()):
        content.append(_input(f"file:{number}", name, _text_input(text, multiline=True), optional=not text.strip()))
    for each in detail.fields:
        optional = not each.is_required_for(state.label(question))
        content.append(_input(field_block(each), each.label, _field_input(each), optional=optional))
    if state.option is None:
        content.append(_input(ANSWER_BLOCK, "Answer", _choice_input(detail.options, None)))
    content.append(_input(NOTE_BLOCK, "Note", _text_input(None, multiline=True), optional=True))
    submit = state.label(question) or "Answer"
    return _modal(detail.workflow, content) | {
        "submit": blocks.label(submit, MAX_TITLE),
        "private_metadata": json.dumps(asdict(state)),
    }


def result(text: str, batch_question_id: str | None = None) -> Block:
    """What replaces the form. The next question of a batch takes a press, so that none is answered by mistake."""
    content = [blocks.paragraph(text)]
    if batch_question_id:
        content.append(blocks.actions(blocks.button("Review the next", OPEN_NEXT, batch_question_id)))
    return _modal("Turnout", content)


def field_block(field: QuestionField) -> str:
    return f"field:{field.name}"


def submitted(question: LoadedQuestion, view: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `answer_question` that a submitted form stands for."""
    detail, values = question.detail, {name: block[_INPUT] for name, block in view["state"]["values"].items()}
    option = FormState.of_view(view).option or _selected(values[ANSWER_BLOCK])
    return {
        "question_id": detail.id,
        "value": option_value(option) if option else values[ANSWER_BLOCK].get("value") or "",
        "note": values[NOTE_BLOCK].get("value"),
        "files": dict(_edits(question, values)),
        "fields": {each.name: _field_value(each, values[field_block(each)]) for each in detail.fields},
    }


def _edits(question: LoadedQuestion, values: Mapping[str, Block]) -> Iterator[tuple[str, str]]:
    """White space at the two ends is kept as the file had it, since a form may trim it."""
    for number, (name, text) in enumerate(_editable(question).items()):
        typed = (values[f"file:{number}"].get("value") or "").strip()
        before, _, after = text.partition(text.strip()) if text.strip() else ("", "", "")
        if typed != text.strip():
            yield name, before + typed + after


def _editable(question: LoadedQuestion) -> dict[str, str]:
    fitting = (each for each in question.detail.editable.items() if blocks.length(each[1]) <= blocks.MAX_TEXT)
    return dict(islice(fitting, MAX_EDITABLE))


def _choices(field: QuestionField) -> list[str]:
    return ["Yes", "No"] if field.type == "boolean" else field.choices


def _field_input(field: QuestionField) -> Block:
    default = ("No", "Yes")[field.default] if isinstance(field.default, bool) else field.default
    if field.type == "date":
        return {"type": "datepicker"} | ({"initial_date": default} if default else {})
    if field.type == "number":  # Typed as text, 1.250 would be ambiguous.
        return {"type": "number_input", "is_decimal_allowed": True} | (
            {} if default is None else {"initial_value": str(default)}
        )
    return _choice_input(_choices(field), None if default is None else str(default))


def _field_value(field: QuestionField, given: Block) -> str | float | None:
    if number := _selected(given):
        return _choices(field)[number - 1]
    text: str | None = given.get("selected_date") or given.get("value")
    if text is None and isinstance(field.default, str) and blocks.length(field.default) > blocks.MAX_TEXT:
        return field.default  # which the form could not show
    return float(text) if text and field.type == "number" else text


def _choice_input(choices: list[str], default: str | None) -> Block:
    """A menu of the choices. If there are none, or more than a menu holds, the value is typed."""
    if not 0 < len(choices) <= MAX_SELECT_OPTIONS:
        return _text_input(default, multiline=not choices)
    options = [{"text": blocks.label(each), "value": str(number)} for number, each in enumerate(choices, 1)]
    initial = {"initial_option": options[choices.index(default)]} if default in choices else {}
    return {"type": "static_select", "options": options} | initial


def _selected(given: Block) -> int | None:
    return int(given["selected_option"]["value"]) if given.get("selected_option") else None


def _text_input(initial: str | None, *, multiline: bool) -> Block:
    fits = initial and blocks.length(initial) <= blocks.MAX_TEXT
    return {"type": "plain_text_input", "multiline": multiline} | ({"initial_value": initial} if fits else {})


def _input(block_id: str, name: str, element: Block, *, optional: bool = False) -> Block:
    return {
        "type": "input",
        "block_id": block_id,
        "label": blocks.label(name, 200),
        "element": element | {"action_id": _INPUT},
        "optional": optional,
    }


def _modal(title: str, content: list[Block]) -> Block:
    return {"type": "modal", "title": blocks.label(title, MAX_TITLE), "close": blocks.label("Close"), "blocks": content}
