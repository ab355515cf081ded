"""Telling when two failures are the same one."""

import re

from turnout.error_codes import ErrorCode
from turnout.errors import error_summary
from turnout.store.database import Row

_FRAME = re.compile(r'^ +File "[^"]*/code/[^"]*", line \d+, in (.*)\n +(.*)', re.MULTILINE)
_EXCEPTION = re.compile(r"^([A-Za-z_][\w.]*(?:Error|Exception|Exit|Timeout))\b", re.MULTILINE)
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\S*/\S*|\w*\d[\w.-]*""")
_GATE_VALUE = re.compile(r"(?: at \S+)? is .*, and must")

_OWN_WORDS = {ErrorCode.AGENT_FAILED, ErrorCode.MODEL_ERROR}
"""Failures whose text is a model's or a provider's, and different every time."""


def cause_of(run: Row) -> str:
    """The same for failures that differ only in their particulars: values, paths, ids and line numbers."""
    return f"failure:{run['error_step_id']}:{run['error_code']}:{_signature(run['error_code'], run['error_message'])}"


def _signature(code: str, message: str) -> str:
    if code in _OWN_WORDS:
        return ""
    if code == ErrorCode.GATE_FAILED:
        return _GATE_VALUE.sub(" must", next(iter(message.splitlines()[1:]), ""))[:200]
    if exceptions := _EXCEPTION.findall(message):
        return " ".join([exceptions[-1], *next(reversed(_FRAME.findall(message)), ())])[:200]
    return _PARTICULARS.sub("_", error_summary(message))[:200]
