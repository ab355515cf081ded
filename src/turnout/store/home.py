"""The folder that holds Turnout's records, which no step can reach."""

import os
import sqlite3
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_data_dir

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store import tables
from turnout.store.database import Database
from turnout.store.ownership import Owners
from turnout.store.secrets import Secrets
from turnout.store.sqlite import Sqlite
from turnout.store.writer import Writer

URL_VARIABLE = "TURNOUT_DATABASE_URL"
TEMPORAL_VARIABLE = "TURNOUT_TEMPORAL_ADDRESS"
MIN_SQLITE = (3, 35)
"""The first version with RETURNING."""


class Home:
    """A home folder, with its database, secrets and run locks. Each of those is opened on first use."""

    def __init__(self, path: str | os.PathLike[str] | None = None, *, scratch: bool = False) -> None:
        """A scratch home is private to this process, notifies nobody, and ignores the cluster's settings."""
        self.is_scratch, settings = scratch, {} if scratch else os.environ
        self.path = Path(path or os.environ.get("TURNOUT_HOME") or _default_path()).expanduser().resolve()
        self.database_url = settings.get(URL_VARIABLE, "").strip()
        self.temporal_address = settings.get(TEMPORAL_VARIABLE, "").strip()
        self.sqlite_file = self.path / "turnout.sqlite"
        self.id_file = self.path / "postgres.id"
        """Pairs the folder with the PostgreSQL database that has its records, if one does."""

    @cached_property
    def db(self) -> Database:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / "locks").mkdir(mode=0o700, exist_ok=True)
            return self._postgres() if self.database_url else self._sqlite()
        except OSError as error:
            message = f"{self.path} cannot hold Turnout's records ({error.strerror}). Set TURNOUT_HOME to a folder."
            raise Refusal(ErrorCode.BAD_HOME, message) from None

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.db)

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.db, self.path / "secrets.key")

    @cached_property
    def owners(self) -> Owners:
        return Owners(self.db, self.lock_path)

    def close(self) -> None:
        """Wait for pending writes, and close the database if it was opened."""
        if "writer" in vars(self):
            self.writer.close()
        if "db" in vars(self):
            self.db.close()

    def lock_path(self, name: str) -> str:
        return f"{self.path}/locks/{name}"

    def require_cluster(self) -> None:
        if not (self.database_url and self.temporal_address):
            raise Refusal(ErrorCode.NO_CLUSTER, f"Workers need both {URL_VARIABLE} and {TEMPORAL_VARIABLE} to be set.")
        _require_extra("temporalio", TEMPORAL_VARIABLE)

    def connect(self) -> Database:
        """Open the PostgreSQL database, without checking that it is paired with this home."""
        _require_extra("psycopg_pool", URL_VARIABLE)
        from turnout.store.postgres import Postgres

        return Postgres(self.database_url)

    def pair_with(self, db: Database) -> None:
        """Pair this folder with a new database, or refuse one that has another home. Call this in a transaction.

        Processes that shared a database but not their lock files would each think that the others had died.
        """
        if not (paired := tables.home.paired_id(db)):
            self.id_file.write_text(new := os.urandom(8).hex())
            tables.home.pair(db, new)
        elif not self.id_file.exists() or self.id_file.read_text().strip() != paired:
            raise Refusal(
                ErrorCode.OTHER_HOME,
                f"{db.name} belongs to a different home folder, not {self.path}. Set TURNOUT_HOME to the folder that "
                f"all machines share. If that is lost, write {paired} into {self.id_file}.",
            )

    def _sqlite(self) -> Database:
        if sqlite3.sqlite_version_info < MIN_SQLITE:
            raise Refusal(
                ErrorCode.BAD_DATABASE,
                f"Turnout needs SQLite {MIN_SQLITE[0]}.{MIN_SQLITE[1]} or later, and this Python has "
                f"{sqlite3.sqlite_version}. Install Turnout on a Python that brings its own SQLite, such as one from "
                "`uv python install` or conda-forge, or upgrade the system's SQLite library.",
            )
        if not self.sqlite_file.exists():
            if self.id_file.exists():
                raise Refusal(
                    ErrorCode.BAD_DATABASE, f"The records of {self.path} are in PostgreSQL. Set {URL_VARIABLE}."
                )
            self.sqlite_file.touch(mode=0o600)  # SQLite gives its other files the mode of this one
        return Sqlite(self.sqlite_file)

    def _postgres(self) -> Database:
        if self.sqlite_file.exists():
            remedy = f"Move them with `turnout move-records`, or unset {URL_VARIABLE}."
            raise Refusal(
                ErrorCode.BAD_DATABASE, f"The records of {self.path} are still in {self.sqlite_file.name}. {remedy}"
            )
        db = self.connect()
        with db.transaction():
            if self.id_file.exists() and not tables.home.paired_id(db):
                remedy = f"Correct {URL_VARIABLE}; or, to start with no records, remove {self.id_file}."
                raise Refusal(ErrorCode.BAD_DATABASE, f"The records of {self.path} are not in {db.name}. {remedy}")
            self.pair_with(db)
        return db


def _require_extra(package: str, variable: str) -> None:
    if not find_spec(package):
        raise Refusal(
            ErrorCode.MISSING_EXTRA,
            f"{variable} needs more packages. Install them with: pip install 'turnout[cluster]'",
        )


def _default_path() -> str:
    return user_data_dir("turnout")
