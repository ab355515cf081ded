"""The real command, in a process of its own, with a fault at one chosen write. The product has no part in this.

A write is a commit to Turnout's database, a rename or an fsync.
"""

import errno
import os
import re
import signal
import sqlite3
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from support.commands import COMMAND, Forked

KILLS = ("killed-before", "killed-after")
ERRORS = ("disk-full", "false-alarm")
"""A write that fails for lack of space, and one that takes effect but reports an I/O error."""
CAUSES = {"disk-full": "disk is full|No space left", "false-alarm": "I/O error|Input/output error"}


@dataclass
class Done:
    status: int
    output: str


class Faulty:
    """Runs a site's commands, counting their writes from 1 across them all. Write number `at` meets the fault."""

    def __init__(self, site, fault=None, at=0):
        self.site = site
        self.fault = fault
        self._saboteur = _Saboteur(site.root / "writes.log", fault, at)

    @property
    def writes(self):
        """What each write so far was."""
        return self._saboteur.writes()

    def __call__(self, *words):
        log, before = self.site.root / "command.log", len(self.writes)
        environment = os.environ | {"TURNOUT_HOME": str(self.site.home)}
        with log.open("w") as file, open(os.devnull) as nothing:
            streams = (nothing, file, file)
            process = Forked([COMMAND, *map(str, words)], environment, self.site.root, streams, self._saboteur.install)
        try:
            process.wait(120)
        finally:
            process.kill()
        done = Done(process.wait(), log.read_text())
        struck = before < self._saboteur.at <= len(self.writes)
        assert (done.status == -signal.SIGKILL) == (struck and self.fault in KILLS), done
        assert "Traceback" not in done.output, done.output
        if done.status in (1, 2):
            assert struck, done.output
            assert re.search(CAUSES[self.fault], done.output), done.output
        return done


@dataclass
class _Saboteur:
    tally: Path
    fault: str | None
    at: int

    def writes(self):
        return self.tally.read_text().splitlines() if self.tally.exists() else []

    def install(self):
        for name in ("fsync", "rename", "replace"):
            setattr(os, name, partial(self._on_file, name, getattr(os, name)))
        _Connection.saboteur, connect = self, sqlite3.connect
        sqlite3.connect = lambda path, **options: connect(
            path, **options | ({"factory": _Connection} if str(path).endswith("turnout.sqlite") else {})
        )

    def write(self, what, perform, error):
        with self.tally.open("a") as tally:
            print(what, file=tally)
        if len(self.writes()) != self.at:
            return perform()
        if self.fault in ("killed-after", "false-alarm"):
            perform()
        if self.fault in KILLS:
            os.kill(os.getpid(), signal.SIGKILL)
        raise error(self.fault == "disk-full")

    def _on_file(self, name, function, *arguments, **options):
        return self.write(name, partial(function, *arguments, **options), _os_error)


class _Connection(sqlite3.Connection):
    def execute(self, sql, values=()):
        return self._run(super().execute, sql, values)

    def executemany(self, sql, batch):
        return self._run(super().executemany, sql, batch)

    def _run(self, method, sql, values):
        words = sql.split()
        if not self.in_transaction:
            self.changes_before = self.total_changes
        commits = words == ["COMMIT"] and self.total_changes > self.changes_before
        if not commits and (self.in_transaction or words[0] not in ("INSERT", "UPDATE", "DELETE")):
            return method(sql, values)

        def perform():
            cursor = method(sql, values)
            return _Finished(cursor.fetchall(), cursor.rowcount)  # with RETURNING, it commits once its rows are read

        return self.saboteur.write(" ".join(words[:4]), perform, _sqlite_error)


@dataclass
class _Finished:
    rows: list
    rowcount: int

    def fetchall(self):
        return self.rows


def _os_error(full):
    number = errno.ENOSPC if full else errno.EIO
    return OSError(number, os.strerror(number))


def _sqlite_error(full):
    error = sqlite3.OperationalError("database or disk is full" if full else "disk I/O error")
    error.sqlite_errorname = "SQLITE_FULL" if full else "SQLITE_IOERR_FSYNC"
    return error
