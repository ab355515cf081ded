"""The files that a script hands to its sub-agents. Each is copied into the run's inputs, and becomes a dependency."""

import os
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile

from turnout.engine.run import RunView
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.files import flush_to_disk
from turnout.sandbox.policy import Policy

MAX_FILES = 100
MAX_BYTES = 2**30

_FOLDER = "_tasks"
"""No step's id starts with "_", so a name in this folder is never taken for a step's output."""
_CHUNK = 2**18


def keep_task_files(run: RunView, policy: Policy, paths: Iterable[str]) -> dict[str, str]:
    """Copy files that the script's policy lets it read, and return each path's dependency name. This blocks.

    A copy is named by its content, so many tasks share one, and a script that runs again gets the same names.
    """
    return {path: _keep(run, policy, Path(path)) for path in dict.fromkeys(paths)}


def _keep(run: RunView, policy: Policy, path: Path) -> str:
    (folder := run.inputs / _FOLDER).mkdir(parents=True, exist_ok=True)
    digest = sha256()
    with policy.open(path, "rb") as file, NamedTemporaryFile(dir=folder) as copy:
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            remedy = "Grant it to the sub-agent with additional_read_paths, and name it in the instructions."
            raise Failure(ErrorCode.TOO_LARGE, f"{path} is larger than {MAX_BYTES >> 30} GB. {remedy}")
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
            copy.write(chunk)
        name = f"{_FOLDER}/{digest.hexdigest()[:16]}/{path.name}"
        if not (target := run.inputs / name).exists():
            flush_to_disk(copy)
            target.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):  # another of the script's threads has handed over the same file
                os.link(copy.name, target)
    return name
