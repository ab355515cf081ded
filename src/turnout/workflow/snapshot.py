"""The files that define a workflow, read at one moment. A run is pinned to one such snapshot."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.workflow.atomic import read_lock

MANIFEST = "workflow.json"
PLAN = "planning/plan.json"
STEP_CONFIG = "planning/step_config.json"
VARIABLES = "variables/variables.json"
EVALUATION_PLAN = "evaluation/evaluation_plan.json"
SOUL = "soul/soul.md"
LEARNINGS = "learnings"
GLOBAL_LEARNINGS = "learnings/_global"
SKILLS = "skills"
KNOWLEDGEBASE = "knowledgebase"
DATABASE = "db/db.sqlite"

DEFINITION_FILES = (PLAN, MANIFEST, STEP_CONFIG, VARIABLES, EVALUATION_PLAN, SOUL)
EMPTY_PLAN = b'{\n  "steps": []\n}\n'

MAX_FILE_BYTES = 32 * 2**20
MAX_TOTAL_BYTES = 128 * 2**20
MAX_FILES = 100_000
MAX_DEPTH = 32


def script_path(step_id: str) -> str:
    """The path of a step's script, relative to the workflow's folder."""
    return f"{LEARNINGS}/{step_id}/main.py"


def is_definition(name: str) -> bool:
    """Whether a snapshot would hold a file of this name."""
    return name in DEFINITION_FILES or bool(
        re.fullmatch(rf"({LEARNINGS}|{SKILLS})/(?!_)[^./][^/]*(/(?!__pycache__/)[^./][^/]*)+", name)
    )


@dataclass(frozen=True)
class Snapshot:
    """The bytes of a workflow's definition files. `revision` is a digest of them."""

    revision: str
    files: Mapping[str, bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "Snapshot":
        digest = sha256()
        for name, data in sorted(files.items()):
            digest.update(b"%b\0%d\0%b" % (os.fsencode(name), len(data), data))
        return cls(digest.hexdigest()[:24], files)

    @classmethod
    def read(cls, folder: Path) -> "Snapshot":
        try:
            with read_lock(folder):
                return cls._read_locked(folder)
        except (FileNotFoundError, NotADirectoryError):
            raise _no_workflow(folder) from None
        except OSError as error:
            message = f"{error.filename or folder} cannot be used ({error.strerror}). Check its permissions."
            raise Refusal(ErrorCode.INVALID_FILE, message) from None

    @classmethod
    def _read_locked(cls, folder: Path) -> "Snapshot":
        files: dict[str, bytes] = {}
        total = 0
        for name in definition_names(str(folder)):
            if (data := _read(f"{folder}/{name}", name)) is not None:
                files[name] = data
                total += len(data)
                _verify_total(name, total, len(files))
        if PLAN not in files:
            raise _no_workflow(folder)
        return cls.of(files)

    @cached_property
    def code(self) -> dict[str, dict[str, bytes]]:
        """The files under learnings/<id>/, by id and then by their path in that folder."""
        return self._folders_in(LEARNINGS)

    @cached_property
    def skills(self) -> dict[str, dict[str, bytes]]:
        """The files under skills/<name>/, by name and then by their path in that folder."""
        return self._folders_in(SKILLS)

    def _folders_in(self, top: str) -> dict[str, dict[str, bytes]]:
        folders: dict[str, dict[str, bytes]] = {}
        for name, data in self.files.items():
            if name.startswith(f"{top}/"):
                _, folder, inner = name.split("/", 2)
                folders.setdefault(folder, {})[inner] = data
        return folders


def verify_size(files: Mapping[str, bytes]) -> None:
    """Refuse files that could not be read back."""
    for name, data in files.items():
        _verify_file(name, len(data))
    _verify_total(PLAN, sum(map(len, files.values())), len(files))


def _verify_file(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Refusal(
            ErrorCode.INVALID_FILE, f"{name} is larger than {MAX_FILE_BYTES >> 20} MB. Move data to db/assets/."
        )


def _verify_total(name: str, size: int, count: int) -> None:
    if size > MAX_TOTAL_BYTES or count > MAX_FILES:
        raise Refusal(
            ErrorCode.INVALID_FILE,
            f"{name}: the plan, its scripts and its skills exceed {MAX_TOTAL_BYTES >> 20} MB or {MAX_FILES} files "
            "here. Move data to db/assets/, and name packages in python_packages.",
        )


def _no_workflow(folder: Path) -> Refusal:
    return Refusal(ErrorCode.NO_WORKFLOW, f"{folder} has no {PLAN}. Start a workflow with: turnout new FOLDER")


def manifest_bytes(folder: Path) -> bytes | None:
    """The contents of workflow.json alone, or None if there is no such file."""
    return _read(f"{folder}/{MANIFEST}", MANIFEST)


def definition_names(folder: str) -> Iterator[str]:
    """The paths that a snapshot of the folder would try to read, relative to it."""
    yield from DEFINITION_FILES
    for parent, files in definition_folders(folder):
        yield from (f"{parent}/{name}" for name in files)


def definition_folders(folder: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder of a step or a skill, even an empty one, with the names of its files."""
    yield from _folders_below(folder, LEARNINGS)
    yield from _folders_below(folder, SKILLS)


def _folders_below(folder: str, subfolder: str) -> Iterator[tuple[str, list[str]]]:
    start = len(folder) + 1
    for parent, folders, files in os.walk(f"{folder}/{subfolder}", followlinks=True):
        if parent.count("/", start) > MAX_DEPTH:
            problem = f"is more than {MAX_DEPTH} folders deep. Look for a link that leads back to a folder above it."
            raise Refusal(ErrorCode.INVALID_FILE, f"{parent[start:]} {problem}")
        # Names that start with "_" at the top are no step's: _global holds notes, which change between runs.
        top = parent[start:] == subfolder
        folders[:] = [name for name in folders if not name.startswith((".", "_" if top else "__pycache__"))]
        if not top:
            yield parent[start:], [name for name in files if not name.startswith(".")]


def _read(path: str, name: str) -> bytes | None:
    if not os.path.isfile(path):
        return None
    _verify_file(name, os.path.getsize(path))
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        raise Refusal(
            ErrorCode.INVALID_FILE, f"{name} cannot be read ({error.strerror}). Check its permissions."
        ) from None
