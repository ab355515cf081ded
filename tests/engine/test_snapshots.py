import shutil
import sqlite3
import threading
from contextlib import closing
from io import BytesIO
from pathlib import Path

import pytest

from support.cases import keep, replayed
from support.site import script
from turnout.engine.data import snapshots
from turnout.errors import Refusal
from turnout.store.home import Home
from turnout.store.snapshots import SnapshotStore, StoredFile
from turnout.store.workflows import key_of

REWRITE = "(DB / 'blob').write_bytes(os.urandom(300_000))"


def fill(flow, megabytes):
    (flow / "db").mkdir(exist_ok=True)
    with closing(sqlite3.connect(flow / "db/db.sqlite")) as db, db:
        db.execute("CREATE TABLE t (v)")
        db.executemany("INSERT INTO t VALUES (hex(randomblob(50000)))", [()] * 10 * megabytes)


def stored_bytes(site):
    return sum(path.stat().st_size for path in site.home.glob("snapshots/*/*/*"))


def extracted(site, flow, run):
    home = Home(site.home)
    return snapshots.extracted(home, key_of(home.db, flow), run.run_id, Path(run.folder, "kept"))


def test_an_unchanged_database_is_neither_stored_nor_read_again_and_a_large_one_can_be_recorded(site, monkeypatch):
    fill(flow := site.workflow([script("idle")]), 17)
    site.api.run(flow)
    site.api.run(flow)
    before = stored_bytes(site)
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "copy_database", lambda *_, **__: pytest.fail("the database was copied again"))
        run = site.api.run(flow)
    assert stored_bytes(site) - before < 1000
    site.cli("test", flow, "--record", run.run_id)


def test_a_commit_that_is_only_in_the_write_ahead_log_is_in_the_snapshot(site):
    fill(flow := site.workflow([script("idle")]), 0)
    with closing(sqlite3.connect(flow / "db/db.sqlite", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        for number in range(2):
            db.execute("INSERT INTO t VALUES (?)", [number])
            run = site.api.run(flow)
    with extracted(site, flow, run) as folder, closing(sqlite3.connect(folder / "before/db/db.sqlite")) as copy:
        assert copy.execute("SELECT v FROM t").fetchall() == [(0,), (1,)]


def test_data_that_only_pruned_runs_used_is_collected(site):
    flow = site.workflow([script("rewrite", code=REWRITE)], manifest={"run_retention_count": 1})
    runs = [site.api.run(flow) for _ in range(4)]
    assert 600_000 < stored_bytes(site) < 650_000
    with extracted(site, flow, runs[-1]) as folder:
        assert (folder / "after/db/blob").read_bytes() == (flow / "db/blob").read_bytes()
        assert (folder / "before/db/blob").stat().st_size == 300_000


def test_collecting_waits_for_a_snapshot_that_is_being_written(site, tmp_path):
    store = SnapshotStore(Home(site.home), "key")
    collector = threading.Thread(target=SnapshotStore(Home(site.home), "key").collect_garbage)
    with store.in_use():
        file = StoredFile("a", 0, None, store.put_content(BytesIO(b"new")))
        collector.start()
        collector.join(0.2)
        store.save("run", "before", [file])
    collector.join()
    store.extract("run", "before", tmp_path / "out")
    assert (tmp_path / "out/a").read_bytes() == b"new"


def test_a_run_whose_copies_are_in_its_own_folder_can_be_recorded(site):
    flow = site.workflow([script("change", code="(DB / 'a.txt').write_text('new')")], files={"db/a.txt": "old"})
    run = site.api.run(flow)
    with extracted(site, flow, run) as folder:
        shutil.copytree(folder, Path(run.folder, "kept"), dirs_exist_ok=True)
    shutil.rmtree(site.home / "snapshots")
    case = keep(site, flow, run)
    assert [(case / moment / "db/a.txt").read_text() for moment in ("before", "after")] == ["old", "new"]
    assert replayed(site, flow)[0] == "passed"


def test_a_damaged_snapshot_is_refused_by_name(site):
    flow = site.workflow([script("rewrite", code=REWRITE)])
    run = site.api.run(flow)
    max(site.home.glob("snapshots/*/chunks/*"), key=lambda path: path.stat().st_size).write_bytes(b"")
    with pytest.raises(Refusal, match="is damaged"):
        keep(site, flow, run)
