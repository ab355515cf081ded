"""What a workflow keeps between runs: its learnings and its knowledge base."""

import os
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.files import flush_to_disk, open_beneath, open_exactly, open_regular, real_path, walk_beneath
from turnout.store.locks import exclusive
from turnout.workflow.parsing import text_of
from turnout.workflow.snapshot import GLOBAL_LEARNINGS, KNOWLEDGEBASE

SKILL = "SKILL.md"
MAX_LEARNINGS = 16_000
MAX_TOPIC = 64_000
MAX_TOPICS = 200
MAX_FILE_BYTES = 2**20
MAX_CAPTION = 100


@dataclass(frozen=True)
class Notes:
    """Reads and edits the learnings and the knowledge base. Every method blocks, so call it from a thread."""

    run: OwnedRun

    @property
    def _learnings(self) -> Path:
        return self.run.workflow.folder / GLOBAL_LEARNINGS

    @property
    def _knowledge(self) -> Path:
        return self.run.workflow.folder / KNOWLEDGEBASE

    @property
    def has_learnings(self) -> bool:
        """This takes one system call, so it needs no thread."""
        return (self._learnings / SKILL).exists()

    def learnings(self) -> str:
        """The learnings as they go into a prompt, or "" if there are none."""
        with suppress(OSError, Failure):
            text = self._read(self._learnings, SKILL).strip()
            more = f"\n[The rest is in {self._learnings / SKILL}]" if len(text) > MAX_LEARNINGS else ""
            return text[:MAX_LEARNINGS] + more
        return ""

    def index(self) -> str:
        """Each file of the knowledge base, with its first line if it is Markdown."""
        names = self._topics()
        lines = [f"- {name}{self._caption(name)}" for name in names[:MAX_TOPICS]]
        more = ["[There are more. Use list_files.]"] if len(names) > MAX_TOPICS else []
        return "\n".join([f"Read what you need from {self._knowledge}:", *lines, *more]) if names else ""

    def edit_learnings(self, old: str, new: str) -> None:
        """Replace the passage `old` with `new`, or append `new` if `old` is empty."""
        with self._lock():
            self._edit(self._learnings, SKILL, old, new, MAX_LEARNINGS)

    def edit_topic(self, name: str, old: str, new: str) -> None:
        """Edit or create one file of the knowledge base, as `edit_learnings` does."""
        if self.run.journal.mask(name) != name:
            raise Failure(ErrorCode.INVALID_ARGUMENTS, "The file's name holds a secret. Choose another.")
        with self._lock():
            if not (self._knowledge / name).exists() and len(self._topics()) >= MAX_TOPICS:
                raise Failure(
                    ErrorCode.NOTES_FULL, f"The knowledge base has its {MAX_TOPICS} files. Add to one of them."
                )
            self._edit(self._knowledge, name, old, new, MAX_TOPIC)

    def _lock(self) -> AbstractContextManager[None]:
        return exclusive(Path(self.run.home.lock_path(f"notes-{self.run.state.created.workflow_key}")))

    def _edit(self, root: Path, name: str, old: str, new: str, limit: int) -> None:
        """Apply an edit to the file's current text, so that it does not undo what another run wrote meanwhile."""
        before = ""
        if (root / name).exists():
            if (root / name).stat().st_size > MAX_FILE_BYTES:
                raise Failure(ErrorCode.NOTES_FULL, f"{name} is too large for an agent to edit.")
            before = self._read(root, name)
        after = self.run.journal.mask(_apply_edit(before, old, new))
        if len(after) > max(limit, len(before)):
            problem = f"{name} would have {len(after)} characters, and its limit is {limit}."
            raise Failure(ErrorCode.NOTES_FULL, f"{problem} First shorten or remove what matters least.")
        _write_atomically(Path(real_path(root), name), after.encode(errors="replace"))

    def _topics(self) -> list[PurePosixPath]:
        visible = (name for name in walk_beneath(self._knowledge) if not any(p.startswith(".") for p in name.parts))
        return list(islice(visible, MAX_TOPICS + 1))

    def _caption(self, name: PurePosixPath) -> str:
        with suppress(OSError, Failure):
            if name.suffix == ".md" and (text := self._read(self._knowledge, str(name), 4096).lstrip("# \n")):
                return f": {text.splitlines()[0][:MAX_CAPTION]}"
        return ""

    def _read(self, root: Path, name: str, size: int = MAX_FILE_BYTES) -> str:
        with open_beneath(root, name) as file:
            return self.run.journal.mask(text_of(file.read(size), "backslashreplace").replace("\r\n", "\n"))


def _apply_edit(text: str, old: str, new: str) -> str:
    if old:
        if (count := text.count(old)) != 1:
            problem = f"old_text stands {count} times in the file, which another step may have changed."
            raise Failure(ErrorCode.NO_MATCH, f"{problem} Read it again, and quote a passage that stands once.")
        return text.replace(old, new)
    if not (entry := new.strip()):
        raise Failure(ErrorCode.INVALID_ARGUMENTS, "Give new_text to add, or old_text to remove.")
    return text if f"\n{entry}\n" in f"\n{text}\n" else f"{text.rstrip()}\n\n{entry}\n".lstrip()


def _write_atomically(path: Path, data: bytes) -> None:
    """Replace a file so that a power cut leaves the old or the new one. No link in the path is followed."""
    temporary = f".{path.name}.new"
    with open_regular(str(path.with_name(temporary)), "wb") as file:
        file.write(data)
        flush_to_disk(file)
    folder = open_exactly(str(path.parent), os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.replace(temporary, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        os.close(folder)
