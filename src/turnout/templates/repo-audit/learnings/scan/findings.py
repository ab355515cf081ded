"""Findings, and how they read in Markdown."""

import re
from collections import Counter
from dataclasses import dataclass
from textwrap import shorten

from keys import without_keys, without_suspects

# Most urgent first: each kind's heading, and what to do about it.
KINDS = {
    "key": ("Likely keys", "Revoke {count} in {path}, and keep new ones out of the files", "key"),
    "unpinned": ("Unpinned dependencies", "Pin {count} in {path}", "version"),
    "oversized": ("Oversized files", "Remove {path}, or move it to Git LFS", "file"),
    "todo": ("Old TODOs", "Do or delete {count} in {path}", "TODO"),
}
MAX_LISTED = 8


@dataclass
class Finding:
    kind: str
    path: str
    line: int | None
    problem: str
    quote: str = ""
    """Text from the file."""

    def __post_init__(self) -> None:
        # Here, so that no key reaches any output; and before shortening, which could leave half of one.
        self.path = _showable(self.path)
        self.quote = shorten(without_suspects(self.quote), 100, placeholder=" …")


def as_markdown(root: str, files: int, findings: list[Finding], gaps: list[str]) -> str:
    parts = [f"# Audit of {code(root)}", f"{counted(len(findings), 'finding')} in {counted(files, 'file')}."]
    found = {finding.kind for finding in findings}
    if clean := [heading[0].lower() + heading[1:] for kind, (heading, _, _) in KINDS.items() if kind not in found]:
        parts[-1] += f" No {_either(clean)} were found."
    for kind, (heading, _, _) in KINDS.items():
        if lines := [_line(finding) for finding in findings if finding.kind == kind]:
            parts += [f"## {heading} ({len(lines):,})", _listed(lines)]
    if gaps:
        parts += ["## Not checked", _listed(gaps)]
    return "\n\n".join(parts) + "\n"


def as_remediation(findings: list[Finding]) -> str:
    lists = []
    for kind, (_, remedy, noun) in KINDS.items():
        by_file = Counter(finding.path for finding in findings if finding.kind == kind)
        tasks = ["[ ] " + remedy.format(count=counted(n, noun), path=code(path)) for path, n in by_file.items()]
        lists.append(_listed(tasks))
    return "\n".join(filter(None, lists)) + "\n"


def code(text: str) -> str:
    """A code span that nothing in the text can close."""
    text = _showable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _showable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in without_keys(text))


def _line(finding: Finding) -> str:
    place = code(f"{finding.path}:{finding.line}" if finding.line else finding.path)
    return f"{place}: {code(finding.quote)} ({finding.problem})" if finding.quote else f"{place}: {finding.problem}"


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - MAX_LISTED:,} more: see `scan/findings.json`"] if len(lines) > MAX_LISTED else []
    return "\n".join(f"- {line}" for line in lines[:MAX_LISTED] + more)
