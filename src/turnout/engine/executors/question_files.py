"""The files that a question shows: its copies of them, their previews, and a person's edits. All of this blocks."""

import json
import os
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from turnout.engine.context import StepContext
from turnout.engine.data.contents import files_in, why
from turnout.engine.data.database_copy import copy_database
from turnout.engine.environment.approved_files import approved_copy, questions_folder, same_content, sources_of
from turnout.engine.environment.inputs import Input, locate, resolve
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal
from turnout.journal.approved_copies import is_shared
from turnout.journal.events import KeptFile
from turnout.sandbox.files import Denied, flush_to_disk, open_beneath, real_path, walk_beneath, within
from turnout.store.masking import Mask
from turnout.workflow.parsing import readable_text, text_of
from turnout.workflow.snapshot import DATABASE
from turnout.workflow.steps import ITEM_PATH, Asker

MAX_KEPT_BYTES = 2**30
MAX_KEPT_FILES = 10_000
MAX_TEXT_BYTES = 2**20
"""How much of a file is read for its preview, and how large a file can be edited."""
MAX_PREVIEW = 20_000


def keep_files(ctx: StepContext[Asker], question_id: str) -> tuple[list[KeptFile], dict[str, str]]:
    """Copy the step's dependencies, and return them with the preview of each copy by name."""
    copier = _Copier(ctx, questions_folder(ctx.run.folder) / question_id / "shown")
    kept = [copier.keep(name) for name in dict.fromkeys(ctx.step.context_dependencies)]
    return [file for file, _ in kept], {file["name"]: preview for file, preview in kept}


def approve_files(
    ctx: StepContext[Asker], question_id: str, files: list[KeptFile], edits: Mapping[str, str]
) -> dict[str, str]:
    """Save the person's edits, and return the copy that later steps get for each source."""
    run, copies = ctx.run, dict[str, str]()
    for file in files:
        if not (path := file["path"]):
            continue
        if file["name"] in edits:
            edited = questions_folder(run.folder) / question_id / "edited" / file["sources"][0]
            with _create(edited) as target:
                target.write(approved_bytes(run.folder, file, edits))
                flush_to_disk(target)
            path = str(edited.relative_to(run.folder))
        elif _is_safe_in_place(ctx, file, run.folder / path):
            continue
        copies |= dict.fromkeys(file["sources"], path)
    return copies


def approved_bytes(run_folder: Path, file: KeptFile, edits: Mapping[str, str]) -> bytes:
    """An editable file's content as it was approved. An edit is saved in the encoding that the file had."""
    try:
        shown = (run_folder / str(file["path"])).read_bytes()
    except FileNotFoundError as error:
        message = f"{error.filename}, the question's copy of {file['name']}, is gone. Put it back, or cancel the run."
        raise Refusal(ErrorCode.RUN_FOLDER_MISSING, message) from None
    return edits[file["name"]].encode(json.detect_encoding(shown)) if file["name"] in edits else shown


def shown_text(run_folder: Path, file: KeptFile) -> str:
    """The whole text of an editable file, as it was shown."""
    return text_of(approved_bytes(run_folder, file, {}))


def output_editable_files(ctx: StepContext[Asker]) -> None:
    """Write each editable file to the step's own folder, as later steps will get it."""
    for name in ctx.step.editable:
        if (found := resolve(ctx.run, name)) and found.path.is_file():
            found.copy_to(ctx.folder, name)


def _is_safe_in_place(ctx: StepContext[Asker], file: KeptFile, copy: Path) -> bool:
    """No step can change a finished step's output, so later steps need no copy of one that is still as it was shown."""
    if any(map(is_shared, file["sources"])):
        return False
    if not (original := locate(ctx.run, file["name"])) or approved_copy(ctx.run, original.path):
        return False
    return same_content(original.path, copy) and original.path.stat().st_nlink == 1


@dataclass
class _Copier:
    """Makes the copies of one question, within the limits."""

    ctx: StepContext[Asker]
    folder: Path
    total_bytes: int = 0
    total_files: int = 0

    def keep(self, name: str) -> tuple[KeptFile, str]:
        run, original = self.ctx.run, locate(self.ctx.run, name)
        file = KeptFile(name=name, sources=[], path=None, kind="missing", size=None, whole=True, editable=False)
        if not original:
            return file, "[This run has not produced it.]"
        if name == ITEM_PATH and original.path.name not in self.ctx.step.context_dependencies:
            file["name"] = original.path.name
        real = real_path(original.path)
        if not within(real, real_path(original.root)) or within(real_path(run.folder), real):
            return file, "[It cannot be shown, since it leads out of its folder or holds this run.]"
        file["sources"] = sources_of(run, original.path)
        target = self.folder / (file["sources"][0] if file["sources"] else os.path.normpath(name))
        file["path"] = str(target.relative_to(run.folder))
        try:
            self._copy(self._current(original, file["sources"]), target)
        except Denied as error:
            return file, f"[It cannot be shown: {why(error)}]"
        if target.is_dir():
            file["kind"] = "folder"
            return file, "\n".join(map(str, walk_beneath(target)))[:MAX_PREVIEW]
        if not target.exists():
            return file, "[This run has not produced it.]"
        return _described(file, target, self.ctx.journal.mask, name in self.ctx.step.editable)

    def _current(self, original: Input, sources: list[str]) -> Path:
        """What an earlier question approved is shown again. But a question that a loop repeats takes a fresh look."""
        run, step_id = self.ctx.run, self.ctx.step.id
        first_visit = next(visit.number for visit in run.state.flow if visit.step_id == step_id)
        shared = any(map(is_shared, sources))
        return approved_copy(run, original.path, first_visit if shared else None) or Path(real_path(original.path))

    def _copy(self, source: Path, target: Path) -> None:
        if source.is_dir():
            target.mkdir(parents=True, exist_ok=True)
        database = self.ctx.run.workflow.folder / DATABASE
        for name in files_in(source.parent, source.name) if source.exists() else ():
            path, copy = source.parent / name, target / os.path.relpath(name, source.name)
            if str(path).startswith(f"{database}-"):
                continue
            self._count(path)
            if path == database:
                _copy_for_reading(path, copy)
                continue
            with open_beneath(source.parent, name) as file, _create(copy) as copied:
                shutil.copyfileobj(file, copied)
                flush_to_disk(copied)

    def _count(self, path: Path) -> None:
        self.total_bytes += path.lstat().st_size
        self.total_files += 1
        if self.total_bytes > MAX_KEPT_BYTES or self.total_files > MAX_KEPT_FILES:
            raise Failure(
                ErrorCode.TOO_LARGE,
                f"A question keeps a copy of its dependencies, and these exceed {MAX_KEPT_BYTES >> 30} GB or "
                f"{MAX_KEPT_FILES} files at {path}. Depend only on what the person has to see.",
            )


def _described(file: KeptFile, copy: Path, mask: Mask, may_edit: bool) -> tuple[KeptFile, str]:
    with copy.open("rb") as opened:
        data = opened.read(MAX_TEXT_BYTES)
    file["size"] = copy.stat().st_size
    read_whole = file["size"] == len(data)
    text = readable_text(data) if read_whole else text_of(data, "replace")
    if "\0" in text or data.startswith(b"%PDF-"):
        file["kind"], file["whole"] = "binary", False
        return file, f"[It is not text. See {copy}]"
    shown = mask(text)
    file["kind"], file["whole"] = "text", read_whole and len(shown) <= MAX_PREVIEW
    # Editing what is not the file's exact text would put a secret's mark or an escape into it.
    file["editable"] = may_edit and read_whole and shown == text_of(data, "replace")
    return file, shown if file["whole"] else f"{shown[:MAX_PREVIEW]}\n[The rest is in {copy}]"


def _copy_for_reading(database: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy_database(database, Path(real_path(copy)))
    with closing(sqlite3.connect(copy)) as copied:
        copied.execute("PRAGMA journal_mode = DELETE")  # in WAL mode, even a reader has to write beside the file


def _create(path: Path) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("wb")
