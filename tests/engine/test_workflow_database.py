"""Turnout's own process holds no lock on a workflow's database, so nothing that it opens can cost a row."""

import asyncio
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from support.model import call
from support.site import agent, eventually
from turnout.agents.tools.database import WorkflowDatabase
from turnout.engine.data.contents import LeftOut
from turnout.engine.data.database_copy import copy_database
from turnout.errors import Failure
from turnout.sandbox.policy import Policy

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
ENDLESS_WRITE = f"INSERT INTO t VALUES ('unfinished'); INSERT INTO t {ENDLESS};"
TRY_TO_WRITE = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('BEGIN IMMEDIATE')"


@pytest.fixture
def database(tmp_path):
    (folder := tmp_path.resolve() / "db").mkdir()
    database = WorkflowDatabase(folder / "db.sqlite", Policy(write=(folder,)))
    asyncio.run(database.mutate_workflow_db("CREATE TABLE t (x)"))
    return database


def values(path):
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        return [x for (x,) in connection.execute("SELECT x FROM t")]


def test_reading_the_file_during_a_write_does_not_release_the_lock(database):
    def another_program_can_write():
        return subprocess.run([sys.executable, "-c", TRY_TO_WRITE, database.path], capture_output=True).returncode == 0

    async def scenario():
        writing = asyncio.create_task(database.mutate_workflow_db(ENDLESS_WRITE))
        await asyncio.to_thread(eventually, database.path.with_name("db.sqlite-journal").exists)
        database.path.read_bytes()
        assert not await asyncio.to_thread(another_program_can_write)
        assert str(database.path) not in [file.path for file in psutil.Process().open_files()]
        writing.cancel()
        await asyncio.wait([writing])
        assert await asyncio.to_thread(another_program_can_write)

    asyncio.run(scenario())
    assert values(database.path) == []


def test_concurrent_writes_all_succeed_in_the_order_that_they_were_asked(database):
    async def scenario():
        writes = [database.mutate_workflow_db("INSERT INTO t VALUES (?)", [number]) for number in range(100)]
        await asyncio.gather(*writes, *(database.rows("SELECT count(*) FROM t", limit=1) for _ in range(20)))

    asyncio.run(scenario())
    assert values(database.path) == list(range(100))


def test_rows_keep_their_values_and_an_error_leaves_the_database_usable(database):
    with pytest.raises(Failure, match="no such table"):
        asyncio.run(database.rows("SELECT * FROM missing", limit=1))
    sql = "SELECT ? AS a, 9007199254740993 AS a, 1.5 AS b, x'0001' AS c, NULL AS d"
    expected = {"a": "é\n😀", "a:2": 9007199254740993, "b": 1.5, "c": "[2 bytes]", "d": None}
    assert asyncio.run(database.rows(sql, ["é\n😀"], limit=5)) == [expected]
    many = asyncio.run(database.rows(ENDLESS.replace("count(*)", "i"), limit=2500))
    assert [row["i"] for row in many] == list(range(1, 2501))


def test_a_database_folder_that_was_made_again_can_be_used(database):
    shutil.rmtree(database.path.parent)
    database.path.parent.mkdir()
    assert asyncio.run(database.mutate_workflow_db("CREATE TABLE t (x); INSERT INTO t VALUES (1)")).startswith(
        "Done. 1"
    )


def test_a_statement_dies_with_its_owner(site, model):
    model.says(call("mutate_workflow_db", sql="CREATE TABLE t (x)"), call("mutate_workflow_db", sql=ENDLESS_WRITE))
    flow = site.workflow([agent("work")])
    process = site.start("run", flow)
    eventually(lambda: len(model.requests) == 2 and (flow / "db/db.sqlite-journal").exists())
    site.crash(process)
    assert values(flow / "db/db.sqlite") == []


def test_a_copy_waits_for_a_writer_only_as_long_as_it_may(database, tmp_path):
    with closing(sqlite3.connect(database.path, isolation_level=None)) as writer:
        writer.executescript("BEGIN EXCLUSIVE; INSERT INTO t VALUES ('kept');")
        with pytest.raises(LeftOut, match="locked"):
            copy_database(database.path, tmp_path.resolve() / "early", timeout=0.05)
        writer.commit()
    copy_database(database.path, tmp_path.resolve() / "copy")
    assert values(tmp_path / "copy") == ["kept"]
