"""Writes a changed JSON value over its file's text, so that whatever did not change keeps its bytes."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from turnout.workflow.edits.documents import members, same

_SPACE = re.compile(r"[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_scan = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    lead: str
    label: str
    """In an object, the key and its colon."""
    source: str
    value: Any
    trailing: str


def rewrite(data: bytes | None, value: Any) -> bytes:
    """A JSON file's new bytes, with its encoding, layout and unchanged values kept as they were."""
    data = data or b"{}\n"
    # Naming the byte order makes the codec keep a byte order mark as a character.
    codec = json.detect_encoding(data).removesuffix("-sig")
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if data.startswith(b"\xff") else "-be"
    text = data.decode(codec)
    start = text.index("{")
    old, end = _scan(text, start)
    indent = re.search(r"\n([ \t]+)\S", text)
    style = _Style(indent[1] if indent else "  ")
    newline = "\r\n" if "\r\n" in text else "\n"
    return (text[:start] + style.revised(text[start:end], old, value, newline) + text[end:]).encode(codec)


@dataclass(frozen=True)
class _Style:
    """`margin` is the line break and indentation of the line that a value is on, or "" among others on one line."""

    indent: str

    def fresh(self, value: Any, margin: str) -> str:
        return json.dumps(value, ensure_ascii=False, indent=self.indent if margin else None).replace("\n", margin)

    def revised(self, source: str, old: Any, new: Any, margin: str) -> str:
        if same(old, new):
            return source
        if not (old and new and type(old) is type(new) and isinstance(new, dict | list)):
            return self.fresh(new, margin)
        found = _members(source)
        old_names, new_names = _names(old, new)
        known = dict(zip(old_names, found, strict=True))
        between = found[-1].lead or ("" if len(found) > 1 else " ")
        parts: list[str] = []
        for name, value in zip(new_names, new.values() if isinstance(new, dict) else new, strict=True):
            member = known.get(name)
            lead = found[0].lead if not parts else member.lead if member and member is not found[0] else between
            inner = _margin(lead)
            if member:
                # A value that opens on a shared line may still spread over lines of its own.
                inner = inner or (margin if "\n" in member.source else "")
                text = member.label + self.revised(member.source, member.value, value, inner)
                parts.append(lead + text + ("" if member is found[-1] else member.trailing))
            else:
                label = f"{self.fresh(name, '')}: " if isinstance(new, dict) else ""
                parts.append(lead + label + self.fresh(value, inner))
        return source[0] + ",".join(parts) + found[-1].trailing + source[-1]


def _names(old: Any, new: Any) -> tuple[list[Any], list[Any]]:
    """What pairs old members with new ones: keys, ids, or else positions."""
    before, after = members(old), members(new)
    if before is None or after is None:
        return list(range(len(old))), list(range(len(new)))
    return list(before), list(after)


def _margin(lead: str) -> str:
    match = re.search(r"\r?\n[ \t]*\Z", lead)
    return match[0] if match else ""


def _members(source: str) -> list[_Member]:
    """The members of an object or list that is not empty."""
    found, position = [], 1
    while position < len(source):
        label = start = _after(_SPACE, source, position)
        if source[0] == "{":
            start = _after(_COLON, source, _scan(source, label)[1])
        value, end = _scan(source, start)
        comma = _after(_SPACE, source, end)
        found.append(_Member(source[position:label], source[label:start], source[start:end], value, source[end:comma]))
        position = comma + 1
    return found


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
