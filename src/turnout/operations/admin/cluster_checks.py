"""The checks that `doctor` makes on a machine in a cluster."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.context import Context
from turnout.store import workflows
from turnout.store.home import Home
from turnout.store.locks import Lock, is_held
from turnout.workflow.snapshot import DATABASE

_LOCAL_LOCKS = {"nolock", "nobrl", "local_lock=all", "local_lock=flock", "local_lock=posix"}


async def workers(home: Home) -> list[str]:
    """The workers that have recently polled this home's task queue."""
    home.require_cluster()
    from turnout.store.temporal import Temporal

    temporal = Temporal(home)
    return await temporal.workers(temporal.task_queue)


def file_systems(home: Home, folders: list[Path]) -> list[str]:
    """The types of file system that hold the home and the folders. Refuses one that cannot be shared safely."""
    mounts = sorted(psutil.disk_partitions(all=True), key=lambda mount: len(mount.mountpoint))
    kinds = set()
    for folder in (home.path, *folders):
        mount = [each for each in mounts if folder.is_relative_to(each.mountpoint)][-1]
        if options := _LOCAL_LOCKS.intersection(mount.opts.split(",")):
            raise _bad_volume(
                f"{mount.mountpoint} is mounted with {min(options)}, which hides its locks from other machines."
            )
        if not os.access(folder, os.W_OK):
            raise _bad_volume(f"{folder} is not writable. Run as the same user on every machine.")
        kinds.add(mount.fstype)
    _require_locks(home)
    for folder in filter(_uses_wal, folders):
        remedy = "Take that out of its scripts, and run PRAGMA journal_mode = DELETE on it."
        raise _bad_volume(f"{folder / DATABASE} is in WAL mode, which does not work across machines. {remedy}")
    return sorted(kinds)


def known_folders(ctx: Context) -> tuple[list[Path], list[Path]]:
    """The registered workflow folders that exist on this machine, and those that do not."""
    folders = list(filter(ctx.reaches, workflows.folders(ctx.home.db)))
    return [folder for folder in folders if folder.is_dir()], [folder for folder in folders if not folder.is_dir()]


def _require_locks(home: Home) -> None:
    with suppress(OSError), TemporaryDirectory(dir=home.path) as scratch:
        if lock := Lock.take(path := f"{scratch}/lock"):
            held = is_held(path)
            lock.release()
            if held:
                return
    raise _bad_volume(f"File locks do not work in {home.path}. Use a volume that has them, such as NFS 4 or CephFS.")


def _uses_wal(folder: Path) -> bool:
    if (path := folder / DATABASE).is_file() and path.resolve() == path:  # a step can have put a link there
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            return bool(connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal")
    return False


def _bad_volume(message: str) -> Refusal:
    return Refusal(ErrorCode.BAD_VOLUME, message)
