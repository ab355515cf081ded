"""Working example workflows. Each folder beside this file is one."""

import os
import shutil
from pathlib import Path

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, suggestion

FOLDER = Path(__file__).parent
DEFAULT = "starter"
FIRST_RUN_OPTIONS = {"repo-audit": ["--route mode=audit", '--var TARGET="$PWD"']}
SCHEMAS = ".schemas"
IGNORED = ("/runs/", "/db/db.sqlite*", "__pycache__/")


def names() -> list[str]:
    return sorted(plan.parents[1].name for plan in FOLDER.glob("*/planning/plan.json"))


def copy(name: str, folder: Path) -> None:
    """Put a template's files in `folder`, which is made if need be, and set it up for git and for editors."""
    if name not in names():
        raise Refusal(ErrorCode.UNKNOWN_TEMPLATE, f'There is no template "{name}". {suggestion(name, names())}')
    source = FOLDER / name
    # File by file, so that the copy is writable even where the installed package is not.
    for file in source.rglob("*"):
        if file.is_file() and "__pycache__" not in file.relative_to(source).parts:
            target = folder / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
    _ignore_what_runs_write(folder / ".gitignore")
    _link_schemas(folder)


def _ignore_what_runs_write(gitignore: Path) -> None:
    kept = gitignore.read_bytes().splitlines() if gitignore.exists() else []
    gitignore.write_bytes(b"\n".join([*kept, *(line for line in map(str.encode, IGNORED) if line not in kept), b""]))


def _link_schemas(folder: Path) -> None:
    """Each file names a schema that lies in the folder, so that an editor completes and checks it offline."""
    from turnout.workflow.definition import FILE_MODELS
    from turnout.workflow.schemas import write_schemas

    write_schemas(folder / SCHEMAS)
    for file in (folder / name for name in FILE_MODELS if (folder / name).exists()):
        schema = os.path.relpath(folder / SCHEMAS / f"{file.stem}.schema.json", file.parent)
        file.write_bytes(file.read_bytes().replace(b"{\n", f'{{\n  "$schema": "{schema}",\n'.encode(), 1))
