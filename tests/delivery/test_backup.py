import asyncio
import json
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from dataclasses import replace

import pytest

from support.plans import branch, routing
from support.schedules import DECISION, START, carry_queued, schedule, scheduler, ticks
from support.site import BLOCK, eventually, output, release, save, script, trail, writes
from turnout.delivery import backup, finalize_pending
from turnout.delivery.archive import Archive, ArchiveEntry, new_name
from turnout.delivery.destinations import Destination
from turnout.delivery.git import MAX_COMMITS
from turnout.delivery.records import exported_tables
from turnout.errors import Refusal
from turnout.store.home import Home
from turnout.store.workflows import key_of
from turnout.workflow.definition import load

INSERT = """
import sqlite3
with sqlite3.connect(os.environ["DB_PATH"]) as db:
    db.execute("CREATE TABLE IF NOT EXISTS seen (what)")
    db.execute("INSERT INTO seen VALUES ('a run')")
"""
PLAN = [
    routing("mode", {"plain": "note", "careful": "draft"}),
    script("note", "end", INSERT),
    script("draft", code=writes("draft.json", "Dear customer"), context_output="draft.json"),
    branch("approve", {"send": "post", "hold": "end"}, route_source="human"),
    script("post", code="Path('sent').write_text(Path(sys.argv[1]).read_text())", context_dependencies="draft.json"),
]
FILES = {
    name: f"The text of {name}"
    for name in ("soul/soul.md", "learnings/_global/SKILL.md", "knowledgebase/a.md", "db/reports/a.html", "tests/a/b")
} | {"db/assets/logo.png": b"\x89PNG\0\xff", "db/assets/empty": b"", "planning/changelog/note.txt": "An edit"}


def back_up(site, flow):
    return site.api.call("backup_workflow", workflow=flow)


def restore(api, site, **options):
    return api.call("restore_workflow", **{"workflow": "flow", "folder": site.root / "back"} | options)


def files_of(folder):
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {
        name: path.read_bytes()
        for name, path in files.items()
        if not name.startswith(("runs/", "db/db.sqlite", ".turnout"))
    }


def query(folder, sql):
    with closing(sqlite3.connect(folder / "db/db.sqlite")) as db:
        return db.execute(sql).fetchall()


def rows_of(db):
    return {table: sorted(map(repr, map(dict, db.rows(f"SELECT * FROM {table}")))) for table in exported_tables(db)}


def objects(site):
    return set(site.home.glob("backups/*/objects/*"))


def everything_saved(site):
    indexes = b"".join(path.read_bytes() for path in site.home.glob("backups/*/backups/*"))
    return indexes + b"".join(zlib.decompress(path.read_bytes()) for path in objects(site))


@pytest.mark.parametrize("kind", ["folder", "fsspec", "git"])
def test_a_lost_machine_is_restored_whole_and_its_waiting_run_goes_on(site, home, scheduled, fresh, bare, kind):
    place = {"folder": f"{site.root}/safe", "fsspec": f"memory://{site.root.name}", "git": f"git+{bare}"}[kind]
    flow = site.workflow(PLAN, files=FILES, manifest={"backup": {"destinations": place}})
    (flow / "db/assets/empty").chmod(0o755)
    scheduled(flow, "plain")
    waiting = scheduled(flow, "careful")
    files, rows = files_of(flow), rows_of(home.db)
    scheduled(site.workflow(PLAN, "bystander"), "plain")
    assert back_up(site, flow).status == "completed"
    shutil.rmtree(flow)

    back = site.root / "back"
    assert restore(fresh, site, source=place).records == "restored"
    assert files_of(back) == files
    assert (back / "db/assets/empty").stat().st_mode & 0o100
    assert query(back, "SELECT * FROM seen") == [("a run",)]
    assert rows_of(fresh._home.db) == rows
    [question] = fresh.questions().questions
    run = fresh.answer(question.id, "send")
    assert (run.run_id, run.status, output(run, "post/sent")) == (waiting, "completed", '"Dear customer"')
    assert trail(back) == ["note", "draft", "post"]


def test_the_commands_restore_into_the_same_home_and_never_overwrite(site, scheduled):
    flow = site.workflow(PLAN, files=FILES)
    run_id = scheduled(flow, "plain")
    assert site.json("backup", flow)["status"] == "completed"
    assert site.json("restore", "flow", flow, status=2)["error"]["code"] == "not-empty"
    assert "original folder still exists" in site.cli("restore", "flow", "copy").stdout
    assert site.api.runs(site.root / "copy").runs == []

    files = files_of(flow)
    shutil.rmtree(flow)
    oldest = site.json("backups")["backups"][-1]["backup"]
    assert site.json("restore", flow, flow, "--backup", oldest)["records"] == "kept"
    assert (files_of(flow), [run.run_id for run in site.api.runs(flow).runs]) == (files, [run_id])


def test_an_unchanged_workflow_is_skipped_and_only_so_many_backups_are_kept(site):
    flow = site.workflow(PLAN, manifest={"backup": {"destinations": "saved", "keep": 2}})
    site.api.run(flow, route_selections={"mode": "plain"})
    assert [back_up(site, flow).status for _ in range(2)] == ["completed", "skipped"]
    shutil.rmtree(flow / "saved")
    assert back_up(site, flow).status == "completed"

    for number in range(4):
        save(flow / "db/assets/note", f"version {number}")
        assert back_up(site, flow).status == "completed"
    assert [f"version {number}".encode() in everything_saved(site) for number in range(4)] == [False, False, True, True]
    assert b"files/saved" not in everything_saved(site)
    assert len(site.api.call("list_backups", source=str(flow / "saved")).backups) == 2
    assert {path.name for path in flow.glob("saved/*/objects/*")} == {path.name for path in objects(site)}


def test_a_destination_inside_what_is_backed_up_is_refused(site):
    flow = site.workflow(PLAN, manifest={"backup": {"destinations": "knowledgebase/saved"}})
    outcome = back_up(site, flow)
    assert (outcome.status, "itself backed up" in outcome.reason) == ("partial", True)
    assert not (flow / "knowledgebase").exists()


@pytest.mark.timeout(900)
def test_one_more_run_adds_little_however_long_the_history(site, home):
    flow = site.workflow([branch("pick", {"a": "end", "b": "end"}, default_route_id="a")])
    for _ in range(1000):
        site.api.run(flow)
    back_up(site, flow)
    before = objects(site)
    site.api.run(flow)
    back_up(site, flow)
    # The batch with the new run, and the one with the run that retention has just pruned.
    assert 1 <= len(objects(site) - before) <= 2 < len(before) - 1


def test_ticks_are_restored_as_they_last_stood(site, fresh):
    schedules = [schedule("often", "* * * * *", collision_policy="queue_latest")]
    flow = site.workflow(DECISION, manifest={"schedules": schedules})
    clock = scheduler(site)
    for minutes in (900, 1800):
        clock.tick(START + 60 * minutes)
    back_up(site, flow)
    carry_queued(site)
    clock.tick(START + 60 * 1800 + 1)  # which starts the instant that was held, and adds no row
    back_up(site, flow)
    restore(fresh, site, source=str(site.home / "backups"))
    saved = ticks(site, flow)
    assert (len(saved), saved[-1].outcome) == (1800, "started")
    restored = fresh.call("get_schedule_history", workflow="flow", id="often", limit=10_000).ticks[::-1]
    assert restored == [*saved[:-1], replace(saved[-1], run_status="failed")]  # its run was still queued


def test_those_who_were_waiting_when_a_backup_began_share_it(site):
    flow = site.workflow([script("a")])
    site.api.run(flow)

    async def four_at_once():
        home = Home(site.home)
        return await asyncio.gather(*(backup.back_up(home, load(flow), key_of(home.db, flow)) for _ in range(4)))

    # The first began before the others asked, so it may lack what they have to save.
    first, *others = asyncio.run(four_at_once())
    assert [other is first for other in others] == [False] * 3
    assert [other is others[0] for other in others] == [True] * 3


def test_runs_whose_journal_and_revision_were_pruned_are_still_restored(site, fresh):
    for version in range(3):
        flow = site.workflow([script("a", code=f"print({version})")], manifest={"run_retention_count": 1})
        site.api.run(flow)
    assert back_up(site, flow).status == "completed"
    restore(fresh, site, source=str(site.home / "backups"))
    assert len(fresh.runs().runs) == 3


def test_no_link_that_a_step_made_is_followed(site):
    private = site.root / "private"
    save(private / "diary.txt", "private words")
    with closing(sqlite3.connect(private / "other.sqlite")) as db:
        db.executescript("CREATE TABLE t (v); INSERT INTO t VALUES ('private words')")
    links = {"db.sqlite": private / "other.sqlite", "assets": private, "diary.txt": private / "diary.txt"}
    code = "".join(f"(DB / '{name}').symlink_to('{target}')\n" for name, target in links.items())
    flow = site.workflow([script("link", code=code + "os.mkfifo(DB / 'pipe')")])
    assert site.api.run(flow).status == "completed"

    outcome = back_up(site, flow)
    assert (outcome.status, "db/db.sqlite (it is a link)" in outcome.reason) == ("partial", True)
    assert b"private words" not in everything_saved(site)


def test_a_backup_during_a_write_is_consistent_and_that_run_is_not_repeated_unasked(site, fresh):
    code = """
import sqlite3
db = sqlite3.connect(os.environ["DB_PATH"], isolation_level=None)
db.executescript('''PRAGMA journal_mode = WAL; CREATE TABLE t (v); INSERT INTO t VALUES ('committed');
    BEGIN; INSERT INTO t VALUES (zeroblob(5000000))''')
(DB / "writing").touch()
"""
    flow = site.workflow([script("write", code=code + BLOCK)])
    going = site.api.submit("run_full_workflow", workflow=flow)
    eventually((flow / "db/writing").exists)
    assert back_up(site, flow).status == "completed"
    release(flow)

    restore(fresh, site, source=str(site.home / "backups"))
    assert query(site.root / "back", "SELECT v FROM t") == [("committed",)]
    run = fresh.get_run(going.result().run_id)
    assert (run.status, run.error.code) == ("failed", "restored")
    assert fresh.resume(run.run_id).questions[0].options == ["retry", "skip", "fail"]


def test_restoring_sends_no_old_notification_again(site, scheduled, fresh, hook):
    scheduled(site.workflow(PLAN, manifest={"notifications": {"urls": hook.url}}), "plain")
    restore(fresh, site, source=str(site.home / "backups"))
    asyncio.run(finalize_pending(fresh._home))
    assert len(hook.posts) == 1


def test_a_new_table_is_found_by_its_columns(site, home):
    flow = site.workflow(PLAN)
    run = site.api.run(flow, route_selections={"mode": "plain"})
    home.db.rows("CREATE TABLE remarks (run_id TEXT, text TEXT)")
    home.db.execute_many("INSERT INTO remarks VALUES (?, ?)", [[run.run_id, "our remark"], ["other", "their remark"]])
    back_up(site, flow)
    assert (b"our remark" in everything_saved(site), b"their remark" in everything_saved(site)) == (True, False)


def rewritten(site, change):
    """Add a backup that is the newest one, changed."""
    [folder] = site.home.glob("backups/*")
    archive = Archive(Destination.at(folder))
    change(archive, index := archive.newest_readable())
    archive.add(new_name(index), index, archive)


def test_a_backup_from_the_first_schema_is_migrated_on_its_way_in(site, fresh):
    def as_first_release(archive, index):
        index.migrations = ["0001_runs"]
        for name in [name for name in index.entries if name.startswith("records/")]:
            tables = json.loads(b"".join(archive.content(index.entries[name], None)))
            runs = [dict(list(row.items())[:15]) for row in tables.get("runs", [])]
            questions = [dict(list(row.items())[:9]) for row in tables.get("questions", [])]
            old = {"runs": runs, "events": tables.get("events", []), "questions": questions}
            index.entries[name] = ArchiveEntry([archive.chunks.put(json.dumps(old).encode())])

    flow = site.workflow(PLAN)
    [question] = site.api.run(flow, route_selections={"mode": "careful"}).questions
    back_up(site, flow)
    rewritten(site, as_first_release)
    restore(fresh, site, source=str(site.home / "backups"))
    assert fresh.answer(question.id, "send").status == "completed"


@pytest.mark.parametrize(
    ("harm", "code"),
    [
        (lambda site: max(objects(site)).write_bytes(zlib.compress(b"other")), "damaged-backup"),
        (lambda site: max(objects(site)).unlink(), "damaged-backup"),
        (
            lambda site: rewritten(site, lambda _, i: i.entries.update({"files/../out": ArchiveEntry([])})),
            "damaged-backup",
        ),
        (lambda site: rewritten(site, lambda _, index: index.migrations.append("9999_later")), "newer-backup"),
        (lambda site: shutil.rmtree(site.home / "backups"), "no-backup"),
    ],
)
def test_a_backup_that_cannot_be_used_is_refused_and_leaves_nothing(site, fresh, harm, code):
    flow = site.workflow(PLAN)
    site.api.run(flow, route_selections={"mode": "plain"})
    back_up(site, flow)
    harm(site)
    with pytest.raises(Refusal) as refusal:
        restore(fresh, site, source=str(site.home / "backups"))
    assert (refusal.value.code, list(site.root.glob("back/*")), fresh.runs().runs) == (code, [], [])
    assert not (site.root / "out").exists()


def test_a_failing_destination_is_named_without_its_credentials(site, home, hook):
    host = hook.url.removeprefix("json://")
    home.secrets.set("VAULT", f"git+http://{host}/hush-path.git")
    destinations = [f"git+http://ann:hush-word@{host}/saved.git", "secret:VAULT"]
    outcome = back_up(site, site.workflow(PLAN, manifest={"backup": {"destinations": destinations}}))
    assert (outcome.reason.count("Not written to"), "hush" in outcome.reason) == (2, False)


@pytest.mark.parametrize(("author", "commits"), [("Turnout", 1), ("Ann", MAX_COMMITS + 1)])
def test_a_long_git_history_starts_afresh_only_if_it_is_all_turnouts(site, bare, author, commits):
    commit = f"commit refs/heads/turnout-backups\ncommitter {author} <a@example.com> 0 +0000\ndata 0\n"
    subprocess.run(["git", "-C", bare, "fast-import", "--quiet"], input=commit * MAX_COMMITS, text=True, check=True)
    assert (
        back_up(site, site.workflow(PLAN, manifest={"backup": {"destinations": f"git+{bare}"}})).status == "completed"
    )
    assert int(subprocess.check_output(["git", "-C", bare, "rev-list", "--count", "turnout-backups"])) == commits
