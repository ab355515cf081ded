"""Runs that failed before the table of unresolved failures existed are put into it."""

from support.schedules import schedule
from support.site import save, script
from turnout.store.database import MIGRATIONS
from turnout.store.home import Home


def test_the_migration_finds_the_same_failures_and_forks_as_the_journal(site):
    flow = site.workflow([script("send", code='(DB / "ready").read_text()')], manifest={"schedules": [schedule()]})
    forked, left = (site.api.run(flow).run_id for _ in range(2))
    site.api.call("trigger_schedule", workflow=flow, id="hourly")
    save(flow / "db/ready", "")
    site.api.call("trigger_schedule", workflow=flow, id="hourly")
    fork = site.api.call("fork_run", run_id=forked, from_step_id="send").run_id

    db = Home(site.home).db
    as_released = f'{{"kind":"run","variables":{{}},"run_date":"2027-01-01","source_run_id":"{forked}"}}'
    db.execute("UPDATE events SET body = ? WHERE run_id = ? AND seq = 0", [as_released, fork])
    statements = (MIGRATIONS / "0013_failures_and_forks.sql").read_text().split(";\n")
    for statement in ("DELETE FROM forks", "DELETE FROM unresolved_failures", *statements):
        if statement.strip() and "CREATE " not in statement:
            db.execute(statement)
    assert [run.run_id for run in site.api.runs(flow, status="unresolved").runs] == [left]
    assert site.api.call("get_run_details", run_id=forked).fork_run_ids == [fork]
