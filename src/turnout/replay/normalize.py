"""Replacing a run's secrets, paths and ids with placeholders, so that its case can be replayed anywhere."""

import os
import re
from collections import Counter
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from turnout.engine.data.contents import masked_file
from turnout.engine.http.exchanges import Exchange
from turnout.engine.run import CHILDREN
from turnout.journal.lineage import SEPARATOR
from turnout.journal.state import RunState, VisitState
from turnout.store.database import Row
from turnout.store.masking import Mask

T = TypeVar("T")

MAX_SHOWN_KEY = 80

_NUMBERED = re.compile(r"(/execution/[^/\s]+~)(\d+)\b")
_CHILDREN_FOLDER = f"/{CHILDREN}/"
_CHILD = re.compile(rf"<turnout:run>((?:\.\d+-\d+)+|(?:{_CHILDREN_FOLDER}\d+-\d+)+)")
_SHARED_COPY = re.compile(r"/runs/<turnout:(?:run|folder=[^>]+)>/questions/q-\w+/\w+/workflow(?=/)")
_QUESTION = re.compile(r"(?<=/questions/)q-\w+(?=/)")
_MARK = re.compile(r"<turnout:([^<>\s]+)>")
_EXCHANGE_TEXTS = ("url", "request_body", "response_body")


class Normalizer:
    """Converts between one run's own text and the text of a case, which has marks such as `<turnout:run>`."""

    def __init__(self, state: RunState, mask: Mask, *folders: Path) -> None:
        """`folders` are those of the workflow, the run's own first."""
        self._state = state
        self._prefix = ""
        self._label_prefix = ""
        self._child_names: dict[str, str] = {}
        """By what follows the top run's id in a child's id. A run and its descendants share it."""
        self._child_suffixes: dict[str, str] = {}
        self._child_labels: dict[str, str] = {}
        """By a child's name, what a message calls it."""
        self._mask = mask
        self._names: list[str] = []
        self._uses: Counter[str] = Counter()
        home = str(Path.home())
        self._values = {"workflow": str(folders[0]), "run": state.run_id, "home": home}
        self._marks = {home: "home", state.run_id: "run"} | {str(folder): "workflow" for folder in folders}
        paths = sorted((path for path in self._marks if path[0] == "/" and path != "/"), key=len, reverse=True)
        self._local = re.compile(rf"{re.escape(state.run_id)}|(?:{'|'.join(map(re.escape, paths))})(?![\w-])")

    def add_child(self, child: Row) -> str:
        """Name one of this run's children by its key, so that its place in the batch does not matter."""
        key = self._with_marks(child["item_key"])
        slug = re.sub(r"[^a-z0-9_-]+", "-", key.lower())[-40:]
        slug += f"-{sha256(key.encode(errors='replace')).hexdigest()[:8]}" * (slug != key)
        parent = self.name(self._state.visits[child["parent_visit"]])
        name, own_part = f"{parent}@{slug}", parent.removeprefix(self._prefix)
        self._child_labels[name] = f"{self._label_prefix}{own_part}[{key[-MAX_SHOWN_KEY:]}]"
        suffix = child["id"].removeprefix(self._values["run"])
        self._child_names[suffix], self._child_suffixes[name] = name, suffix
        return name

    def for_child(self, name: str, state: RunState) -> "Normalizer":
        child = copy(self)
        child._state, child._prefix, child._names, child._uses = state, f"{name}+", [], Counter()
        child._label_prefix = f"{self._child_labels[name]}/"
        return child

    def with_item_keys(self, message: str) -> str:
        """The message with keys in place of children's names: `orders@a-1-5c2e90d1+pay` becomes `orders[A-1]/pay`."""
        for name in sorted((name for name in self._child_labels if name in message), key=len, reverse=True):
            message = message.replace(f"{name}+", f"{self._child_labels[name]}/")
        return message

    def name(self, visit: VisitState) -> str:
        """The visit's name in a case. Unlike its number, it does not depend on the order in which sub-agents ran."""
        for each in self._state.visits[len(self._names) : visit.number + 1]:
            self._names.append(self._names[each.origin] if each.origin < each.number else self._new_name(each))
        return self._names[visit.number]

    def _new_name(self, visit: VisitState) -> str:
        name, started = self._prefix + visit.step_id, visit.started
        if started.parent is not None:
            task = re.sub(r"[^a-z0-9]+", "-", self._with_marks(started.task_id or "").lower())[-40:]
            name = f"{self._names[started.parent]}+{visit.step_id}.{task}"
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}~{self._uses[name]}"

    def normalize(self, value: T) -> T:
        """Text, file content or JSON, with marks in place of secrets, paths and ids."""
        masked = masked_file(self._mask, value) if isinstance(value, bytes) else self._mask(value)
        return cast(T, _each_text(masked, self._normalize_text))

    def localize(self, value: T) -> T:
        """The reverse of `normalize`, with this run's paths and ids. Secrets stay masked."""
        return cast(T, _each_text(value, lambda text: _MARK.sub(self._value, text)))

    def normalize_exchange(self, exchange: Exchange) -> Exchange:
        return replace(exchange, **{name: self.normalize(getattr(exchange, name)) for name in _EXCHANGE_TEXTS})

    def localize_exchange(self, exchange: Exchange) -> Exchange:
        return replace(exchange, **{name: self.localize(getattr(exchange, name)) for name in _EXCHANGE_TEXTS})

    def _normalize_text(self, text: str) -> str:
        # A question's copy of a workflow's file goes by the file's own path, which leads the file tools to the copy.
        marked = _SHARED_COPY.sub("", _CHILD.sub(self._named_child, self._with_marks(text)))
        return _NUMBERED.sub(self._named_folder, _QUESTION.sub(self._named_question, marked))

    def _named_child(self, match: re.Match[str]) -> str:
        name = self._child_names.get(match[1].replace(_CHILDREN_FOLDER, SEPARATOR))
        return f"<turnout:{'run' if match[1][0] == SEPARATOR else 'folder'}={name}>" if name else match[0]

    def _named_question(self, match: re.Match[str]) -> str:
        question = self._state.questions.get(match[0])
        return f"<turnout:?{self.name(self._state.visits[question.asked.visit])}>" if question else match[0]

    def _with_marks(self, text: str) -> str:
        return self._local.sub(lambda match: f"<turnout:{self._marks[match[0]]}>", text)

    def _named_folder(self, match: re.Match[str]) -> str:
        visits = self._state.visits
        known = len(match[2]) < 10 and int(match[2]) < len(visits)
        return f"{match[1]}<turnout:~{self.name(visits[int(match[2])])}>" if known else match[0]

    def _value(self, match: re.Match[str]) -> str:
        kind, _, child = match[1].partition("=")
        if suffix := self._child_suffixes.get(child):
            return self._values["run"] + (suffix if kind == "run" else suffix.replace(SEPARATOR, _CHILDREN_FOLDER))
        numbers = (str(visit.number) for visit in reversed(self._state.visits) if f"~{self.name(visit)}" == match[1])
        asked = ((each.asked.id, self._state.visits[each.asked.visit]) for each in self._state.questions.values())
        questions = (question_id for question_id, visit in asked if f"?{self.name(visit)}" == match[1])
        return self._values.get(match[1]) or next(numbers, None) or next(questions, match[0])


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case bytes() if b"\0" not in value:
            return os.fsencode(change(os.fsdecode(value)))
        case list():
            return [_each_text(entry, change) for entry in value]
        case dict():
            return {key: _each_text(entry, change) for key, entry in value.items()}
        case _:
            return value
