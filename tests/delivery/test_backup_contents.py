"""What a backup holds, that it comes back exactly, and which backups are kept."""

import gzip
import random
import shutil
import sqlite3
import zlib
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from support.site import save, script
from turnout.delivery.archive import TIME_FORMAT, Archive, Index, new_name, time_of
from turnout.delivery.collector import FILE_CHUNK_BYTES
from turnout.delivery.destinations import Destination
from turnout.delivery.records import NOT_EXPORTED, exported_tables
from turnout.delivery.rotation import rotate
from turnout.errors import Refusal
from turnout.workflow.delivery import Backup

SECRET = "tok-0123456789abcdef"
PEM = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64


def back_up(site, flow):
    return site.api.call("backup_workflow", workflow=flow)


def restore(api, site, **options):
    source = str(site.home / "backups")
    return api.call("restore_workflow", workflow="flow", folder=site.root / "back", source=source, **options)


def sql(folder, *statements):
    (folder / "db").mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / "db/db.sqlite", isolation_level=None)) as db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def files_of(folder):
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    skipped = ("runs/", ".turnout/", "db/db.sqlite")
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(skipped)}


def stored(site):
    return {path: path.read_bytes() for path in site.home.glob("backups/*/*/*")}


def readable(site):
    return b"".join(data if path.suffix else zlib.decompress(data) for path, data in stored(site).items())


@pytest.fixture
def leaky(site, home):
    """A backed-up workflow with a secret in its script, journal, files, a file name and its database."""
    straddling = "x" * (FILE_CHUNK_BYTES - 5) + SECRET + "y"
    files = {"db/log.txt": f"Bearer {SECRET}", "db/long.txt": straddling, f"db/{SECRET}/note": "plain"}
    files |= {"db/wide.txt": SECRET.encode("utf-16"), "db/packed.gz": gzip.compress(SECRET.encode() * 9)}
    flow = site.workflow([script("leak", code=f"print('{SECRET}')")], files=files)
    sql(
        flow,
        "PRAGMA secure_delete = OFF",
        "CREATE TABLE t (v)",
        "CREATE TRIGGER guard BEFORE UPDATE ON t BEGIN SELECT RAISE(FAIL, 'no'); END",
        f"INSERT INTO t VALUES ('{SECRET * 1000}'), (x'{SECRET.encode().hex()}'), (7), (NULL), (''), ('gone{SECRET}')",
        "DELETE FROM t WHERE v LIKE 'gone%'",
    )
    site.api.run(flow)
    home.secrets.set("TOKEN", SECRET)  # only now, so that the journal and the pinned script hold it too
    assert back_up(site, flow).status == "completed"
    return flow


def test_no_secret_is_readable_in_a_backup_and_a_restore_is_exact(site, home, leaky, fresh):
    assert SECRET[:10].encode() not in readable(site)
    assert back_up(site, leaky).status == "skipped"
    home.secrets.set("TOKEN", "changed since the backup")
    save(fresh._home.path / "secrets.key", (site.home / "secrets.key").read_bytes())

    restored, back = restore(fresh, site), site.root / "back"
    assert (restored.masked, restored.left_out, files_of(back)) == ([], {}, files_of(leaky))
    assert sql(back, "SELECT * FROM t") == sql(leaky, "SELECT * FROM t")
    assert any(SECRET in row["body"] for row in fresh._home.db.rows("SELECT body FROM events"))


def test_without_the_key_a_restore_is_refused_unless_marks_are_accepted(site, leaky, fresh):
    back = site.root / "back"
    for _ in ("no key", "another key"):
        with pytest.raises(Refusal, match="--masked") as refusal:
            restore(fresh, site)
        assert (refusal.value.code, list(back.iterdir()), fresh.runs().runs) == ("secrets-key", [], [])
        fresh.call("set_secret", name="OTHER", value="another value")

    restored = restore(fresh, site, masked=True)
    masked = ["db/[secret:TOKEN]/note", "db/db.sqlite", "db/log.txt", "db/long.txt", "learnings/leak/main.py"]
    assert (sorted(restored.masked), sorted(restored.left_out)) == (masked, ["db/packed.gz", "db/wide.txt"])
    assert (back / "db/log.txt").read_text() == "Bearer [secret:TOKEN]"
    assert sql(back, "SELECT v FROM t") == [("[secret:TOKEN]" * 1000,), (b"[secret:TOKEN]",), (7,), (None,), ("",)]
    assert sql(back, "SELECT name FROM sqlite_master WHERE type = 'trigger'") == [("guard",)]
    assert "[secret:TOKEN]" in repr(fresh.logs(fresh.runs().runs[0].run_id))


def test_a_database_that_cannot_be_masked_is_restored_with_the_key(site, home, fresh):
    flow = site.workflow([script("a")])
    sql(flow, "CREATE TABLE users (is_admin)", "INSERT INTO users VALUES ('badminton')")
    home.secrets.set("DB_USER", "admin")
    assert (back_up(site, flow).status, b"admin" in readable(site)) == ("completed", False)
    restore(site.api, site)
    assert sql(site.root / "back", "SELECT is_admin FROM users") == [("badminton",)]
    shutil.rmtree(site.root / "back")
    assert list(restore(fresh, site, masked=True).left_out) == ["db/db.sqlite"]


def test_the_whole_folder_is_saved_except_what_the_result_names(site):
    saved = {"tickets/1.txt": "a", "config/prices.csv": "b", "README.md": "-----BEGIN PRIVATE KEY----- starts a key"}
    excluded = {".env": "A=1", "config/.env.local": "B=2", "id_rsa": PEM, "config/account.json": {"key": PEM}}
    folders = {".venv/x": "c", "tools/node_modules/y": "d", ".git/HEAD": "e", "site/z": "f"}
    manifest = {"publish": {"destinations": "site"}}
    flow = site.workflow([script("a")], manifest=manifest, files=saved | excluded | folders)
    (flow / "outbox").mkdir()
    (flow / "config/prices.csv").chmod(0o600)
    (flow / "shortcut").symlink_to("config")
    outcome, back = back_up(site, flow), site.root / "back"

    named = {*excluded, ".venv", "tools/node_modules", ".git", "site", "shortcut"}
    assert (outcome.status, [name for name in named if f'"{name}"' not in outcome.reason]) == ("completed", [])
    assert restore(site.api, site).excluded.keys() == named
    assert files_of(back) == {name: data for name, data in files_of(flow).items() if name not in excluded | folders}
    assert ((back / "outbox").is_dir(), (back / "config/prices.csv").stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.parametrize("secret_rows", [0, 3])
def test_changing_a_few_rows_stores_a_few_chunks(site, home, secret_rows):
    flow, rng = site.workflow([script("a")]), random.Random(1)
    home.secrets.set("TOKEN", SECRET)
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)"
    sql(flow, f"CREATE TABLE t AS {numbers} SELECT hex(randomblob(500)) AS v FROM n")
    sql(flow, f"UPDATE t SET v = '{SECRET}' || substr(v, 21) WHERE rowid <= {secret_rows}")
    back_up(site, flow)
    before = stored(site)
    sql(flow, f"UPDATE t SET v = 'short' WHERE rowid IN {tuple(rng.sample(range(9, 12000), 3))}")
    back_up(site, flow)
    assert 3 <= len(stored(site).keys() - before.keys()) <= 8 < len(before) / 20


@pytest.mark.parametrize("harm", ["header", "page", "emptied", "deleted"])
def test_backups_of_a_damaged_database_never_push_out_the_last_good_one(site, harm):
    flow = site.workflow([script("a")], manifest={"backup": {"keep": 2}})
    sql(flow, "CREATE TABLE t (v)", "INSERT INTO t VALUES ('precious')")
    back_up(site, flow)
    [good] = site.api.call("list_backups").backups
    data = (path := flow / "db/db.sqlite").read_bytes()
    path.write_bytes({"header": b"garbage" + data[7:], "page": data[:4096] + b"\xff" * 4096}.get(harm, b""))
    if harm == "deleted":
        path.unlink()
    for number in range(3):
        save(flow / "db/counter", str(number))
        assert back_up(site, flow).status == ("partial" if harm in ("header", "page") else "completed")

    assert len(site.api.call("list_backups").backups) == 3
    if harm == "page":
        assert good.backup in restore(site.api, site).left_out["db/db.sqlite"]
        shutil.rmtree(site.root / "back")
    restore(site.api, site, backup=good.backup)
    assert sql(site.root / "back", "SELECT v FROM t") == [("precious",)]


def test_hourly_daily_and_weekly_backups_are_kept(tmp_path):
    archive, index = Archive(Destination.at(tmp_path)), Index("key", "flow", "/flow", [])
    last = datetime(2030, 3, 31, 23, 30, tzinfo=UTC)  # a Sunday
    ages = [timedelta(minutes=30 * n) for n in range(12)] + [timedelta(days=n) for n in range(1, 30)]
    for age in ages[::-1]:
        archive.add(name := f"{last - age:{TIME_FORMAT}}-{index.digest}", index, archive)
    rotate(archive, name, Backup(keep=2, keep_hourly=3, keep_daily=3, keep_weekly=3))
    hours = [(last - time_of(each)) / timedelta(hours=1) for each in archive.names()[::-1]]
    assert hours == [0, 0.5, 1, 2, 24, 48, 7 * 24, 14 * 24]
    assert new_name(index, latest := f"2999{name[4:]}") > latest


def test_every_table_is_backed_up_or_declared_as_left_out(home):
    """If this fails, give the new table a workflow_key or run_id column, or add it to NOT_EXPORTED with the reason."""
    assert home.db.tables().keys() - exported_tables(home.db).keys() == NOT_EXPORTED.keys()


def test_a_password_or_token_typed_into_a_url_is_unreadable_and_comes_back(site):
    password, token = "correct-horse", "AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw"
    urls = [f"json://ann:{password}@127.0.0.1:1/", f"json://127.0.0.1:1/{token}"]
    flow = site.workflow([script("work")], manifest={"notifications": {"urls": urls}})
    back_up(site, flow)
    assert b"127.0.0.1:1" in readable(site)
    assert not [each for each in (password, token) if each.encode() in readable(site)]
    restore(site.api, site)
    assert (site.root / "back/workflow.json").read_bytes() == (flow / "workflow.json").read_bytes()
