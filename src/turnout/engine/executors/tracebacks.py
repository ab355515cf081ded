"""Reading the Python traceback with which a failed script's output ends."""

import re

from turnout.errors import FailureDetails, last_line

_FRAME = re.compile(r'^ +File "(.*)", line \d+(?:, in (.*))?(?:\n {3,}(.*))?', re.MULTILINE)
_EXCEPTION = re.compile(r"^([A-Za-z_][\w.<>]*)(?::|$)", re.MULTILINE)


def details_of(output: str, own_folder: str) -> FailureDetails:
    """`own_folder` is part of the path of the script's own files, and not of the libraries that it calls."""
    last_output = last_line(output)
    if not (frames := list(_FRAME.finditer(output))) or not (exception := _EXCEPTION.search(output, frames[-1].end())):
        return FailureDetails(last_output=last_output)
    own = [frame.groups("") for frame in frames if own_folder in frame[1]]
    _, function, line = own[-1] if own else ("", "", "")
    return FailureDetails(last_output=last_output, exception_type=exception[1], function=function, source_line=line)
