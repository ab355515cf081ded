"""Fingerprints of failures, by which the runs that fail for one cause are grouped into one finding."""

import re

from turnout.engine.executors.tracebacks import details_of
from turnout.error_codes import ErrorCode
from turnout.errors import FailureDetails
from turnout.pulse.findings import FindingStore
from turnout.reports.runs import error_of
from turnout.store.database import Row

MAX_SIGNATURE = 200

_VALUES = re.compile(r"""'[^']*'|"[^"]*"|\S*/\S*|\w*\d[\w.-]*""")
"""Quoted text, paths, numbers and ids."""


class Fingerprints:
    """Gives each failed run of one workflow its cause.

    Findings that 0.1.0 stored have a cause that begins with "failure:" and was cut from the error's message. A run
    that repeats one of those gets that cause, so the finding keeps its history.
    """

    def __init__(self, findings: FindingStore) -> None:
        self._first_release = findings.causes_starting("failure:")

    def cause_of(self, run: Row) -> str:
        """The cause of a failed run's own error."""
        return self.cause(run["error_step_id"], run["error_code"], _details(run))

    def cause(self, step_id: str | None, code: str, details: FailureDetails) -> str:
        """The same for failures that differ only in values, paths, ids and line numbers."""
        place = f"{step_id}:{code}:"
        for cause in self._first_release:
            if cause.startswith(start := f"failure:{place}") and _repeats(details, cause.removeprefix(start)):
                return cause
        return f"run_failure:{place}{_signature(details)}"


def summary_of(run: Row) -> str:
    """A failed run's error in one line."""
    return error.summary if (error := error_of(run)) else ""


def _details(run: Row) -> FailureDetails:
    if run["error_details"] is None and run["error_code"] == ErrorCode.SCRIPT_FAILED:
        return details_of(run["error_message"], "/code/")  # 0.1.0 stored only the message, which ends with the output.
    return error.details if (error := error_of(run)) else FailureDetails()


def _signature(details: FailureDetails) -> str:
    """What tells failures of one step with one code apart. Only scripts and gates have any such details."""
    if details.exception_type:
        parts = [details.exception_type, details.function, details.source_line]
    else:
        parts = details.failed_checks[:1] or [_VALUES.sub("_", details.last_output)]
    return " ".join(filter(None, parts))[:MAX_SIGNATURE]


def _repeats(details: FailureDetails, stored_signature: str) -> bool:
    signature = _signature(details)
    if details.exception_type:
        masked = _VALUES.sub("_", details.last_output)
        return stored_signature in (signature, details.exception_type) or stored_signature.endswith(f": {masked}")
    return bool(re.search(rf"{re.escape(signature)}(?![\w.\[])", stored_signature))
