"""Block Kit elements, within Slack's limits.

Slack looks for mentions, links and markup in mrkdwn, and for some of them in plain_text. So whatever a model or a
customer may have written goes into the text elements of a rich_text block, which Slack shows as they are.
"""

from collections.abc import Iterator
from html import escape
from itertools import islice
from typing import Any

from turnout.control_codes import CONTROL_CODES
from turnout.delivery.questions import LoadedQuestion
from turnout.delivery.rendering import subject, without_mentions

Block = dict[str, Any]

MAX_TEXT = 3000
MAX_LABEL = 75
MAX_PREVIEWS = 5
CUT_NOTE = "\n[The rest does not fit into Slack.]"


def length(text: str) -> int:
    """The length in UTF-16 units, which is never less than Slack's count."""
    return len(text.encode("utf-16-le", "replace")) // 2


def shortened(text: str, limit: int, mark: str = "…") -> str:
    data = text.encode("utf-16-le", "replace")
    if len(data) > 2 * limit:
        return data[: 2 * (limit - len(mark))].decode("utf-16-le", "ignore") + mark
    return data.decode("utf-16-le")


def label(text: str, limit: int = MAX_LABEL) -> Block:
    """The text of a button, a title or a field's name, for which Slack takes only plain_text."""
    return {"type": "plain_text", "text": shortened(without_mentions(text).strip() or "-", limit), "emoji": False}


def paragraph(text: str, *, bold: bool = False) -> Block:
    return _rich_text("rich_text_section", _text(text) | ({"style": {"bold": True}} if bold else {}))


def quotation(text: str) -> Block:
    return _rich_text("rich_text_preformatted", _text(text))


def link(url: str, text: str) -> Block:
    return _rich_text("rich_text_section", {"type": "link", "url": url, "text": text})


def button(text: str, action_id: str, value: str) -> Block:
    return {"type": "button", "text": label(text), "action_id": action_id, "value": value}


def actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def fallback_text(text: str) -> str:
    """A message's `text`, which notifications show. Slack reads its three special characters even with mrkdwn off."""
    return escape(without_mentions(subject(text)), quote=False)


def question_blocks(question: LoadedQuestion, files: dict[str, str]) -> Iterator[Block]:
    """What is asked, about what, and these files."""
    detail = question.detail
    until = f" · Open until {detail.deadline:%Y-%m-%d %H:%M} UTC" if detail.deadline and question.is_open else ""
    yield paragraph(detail.question, bold=True)
    yield paragraph(f"{question.place} · {detail.step_id} · Run {detail.run_id}{until}")
    for name, text in islice(files.items(), MAX_PREVIEWS):
        yield paragraph(name, bold=True)
        yield quotation(text)
    if others := list(files)[MAX_PREVIEWS:]:
        yield paragraph(f"Not shown here: {', '.join(others)}")


def _rich_text(kind: str, element: Block) -> Block:
    return {"type": "rich_text", "elements": [{"type": kind, "elements": [element]}]}


def _text(text: str) -> Block:
    return {"type": "text", "text": shortened(CONTROL_CODES.sub("", text) or "(empty)", MAX_TEXT, CUT_NOTE)}
