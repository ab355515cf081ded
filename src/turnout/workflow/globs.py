"""Finding the files that an `items_glob` names."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

_ENDING = re.compile(r"(?<=\.)[A-Za-z0-9]+$")


def matching_names(pattern: str, folder: Path) -> Iterator[str]:
    """A file's ending matches in either case, so `*.pdf` does not miss the SCAN.PDF that a scanner wrote."""
    any_case = _ENDING.sub(lambda ending: "".join(f"[{c.lower()}{c.upper()}]" for c in ending[0]), pattern)
    return glob.iglob(os.path.expanduser(any_case), root_dir=folder, recursive=True)
