"""Where backups and pages go: a folder, anything that fsspec can reach, or a branch of a git repository."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnout.delivery import git
from turnout.delivery.sending import resolve
from turnout.delivery.stages import Outcome, explain
from turnout.engine.environment.access import DEFINITION, writable_roots
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.sandbox.files import real_path, within
from turnout.store.home import Home
from turnout.workflow.definition import Workflow
from turnout.workflow.snapshot import KNOWLEDGEBASE

SAVED = (*DEFINITION, KNOWLEDGEBASE, "db")
"""The parts of a workflow's folder that a backup holds."""

_DRAFT = ".turnout-draft"
_CREDENTIALS = re.compile(r"(?<=://)\S*@|\?[^\s'\"]*=[^\s'\"]*")


@dataclass(frozen=True)
class Destination:
    """A folder on some file system. Names are relative to it."""

    fs: Any
    root: str

    @classmethod
    def at(cls, url: str | Path) -> "Destination":
        import fsspec

        # A Path is taken literally, whatever characters it has.
        fs, root = (fsspec.filesystem("file"), str(url)) if isinstance(url, Path) else fsspec.url_to_fs(url)
        fs.invalidate_cache()
        return cls(fs, root.rstrip("/"))

    def __truediv__(self, name: str) -> "Destination":
        return Destination(self.fs, f"{self.root}/{name}")

    def folders(self) -> list[str]:
        listed = self.fs.ls(self.root, detail=True) if self.fs.exists(self.root) else []
        return [each["name"].rstrip("/").rpartition("/")[2] for each in listed if each["type"] == "directory"]

    def names(self) -> set[str]:
        """Without a draft that a crash left, which the next write uses up."""
        return {path.removeprefix(f"{self.root}/") for path in self.fs.find(self.root) if not path.endswith(_DRAFT)}

    def read(self, name: str) -> bytes:
        return bytes(self.fs.cat_file(f"{self.root}/{name}"))

    def write(self, name: str, data: bytes) -> None:
        """A file appears whole or not at all."""
        path = f"{self.root}/{name}"
        self.fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        if "file" not in self.fs.protocol:
            self.fs.pipe_file(path, data)
            return
        with open(draft := Path(path).with_name(_DRAFT), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)

    def remove(self, name: str) -> None:
        self.fs.rm_file(f"{self.root}/{name}")
        with suppress(OSError):  # a folder that still has something in it stays
            for folder in Path(name).parents[:-1] if "file" in self.fs.protocol else ():
                Path(self.root, folder).rmdir()


@contextmanager
def opened(home: Home, url: str, base: Path, branch: str, *, workflow: Workflow | None = None) -> Iterator[Destination]:
    """A destination. Given the workflow that writes to it, what the block changes is there once the block is left."""
    if url.startswith("git+"):
        remote, _, named = url.removeprefix("git+").partition("#")
        if folder := _local(remote, base) if ":" not in remote or remote.startswith("file:") else None:
            remote = str(_vetted(home, folder, workflow))
        with git.checkout(home, remote, named or branch, push=workflow is not None) as tree:
            yield Destination.at(tree)
    elif folder := _local(url, base):
        yield Destination.at(_vetted(home, folder, workflow))
    else:
        yield Destination.at(url)


def to_each(
    home: Home, workflow: Workflow, addresses: Sequence[str], branch: str, write: Callable[[Destination, str], Outcome]
) -> list[Outcome]:
    """Call `write` with each destination and its name. One that fails does not keep the others from their turn."""
    outcomes = []
    for address in addresses:
        name, url = without_credentials(address), address
        try:
            with opened(home, url := resolve(home, address), workflow.folder, branch, workflow=workflow) as place:
                outcome = write(place, name)
        except Exception as error:  # each file system has errors of its own
            outcome = Outcome("failed", f"Not written to {name}: {problem_at(address, url, error).rstrip('.')}.")
        outcomes.append(outcome)
    return outcomes


def problem_at(address: str, url: str, error: Exception) -> str:
    """Libraries and git quote the URL that they were given, in spellings of their own."""
    text = without_credentials(explain(error))
    location = without_credentials(url).removeprefix("git+").partition("#")[0].rpartition("://")[2].rstrip("/")
    return text.replace(location, f"[{address}]") if location and url != address else text


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def _local(url: str, base: Path) -> Path | None:
    path = re.sub(r"^(file|local):(//)?", "", url)
    return None if "://" in path else Path(os.path.normpath(base / os.path.expanduser(path)))


def _vetted(home: Home, folder: Path, workflow: Workflow | None) -> Path:
    """A step could plant a link where it writes, and a backup must not be part of the next backup."""
    if workflow is None or folder.is_relative_to(home.path):
        return folder
    for root in (*writable_roots(workflow), *(str(workflow.folder / part) for part in SAVED)):
        if within(str(folder), root) or within(real_path(folder), real_path(Path(root))):
            raise Refusal(
                ErrorCode.BAD_DESTINATION, f"It is in {root}, which is backed up or open to steps. Choose another."
            )
    return folder
