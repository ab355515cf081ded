"""The refunds template on rows of one's own. The tour's tests cover its sample rows."""

import sqlite3
from contextlib import closing

from support.site import save


def test_only_amounts_that_are_clear_and_not_rejected_are_paid(site, template):
    folder = template("refunds")
    save(folder / "refunds.csv", "order;customer;amount\ncomma;A;19,99\nunclear;B;1.250\nminus;C;-5\nlarge;D;101\n")
    [question] = site.api.run(folder).questions
    run = site.api.answer(question.id, "reject")
    failed = site.api.call("list_child_runs", run_id=run.run_id, status="failed").runs
    assert (run.status, [item.item_key for item in failed]) == ("failed", ["unclear", "minus"])
    with closing(sqlite3.connect(folder / "db/db.sqlite")) as db:
        assert db.execute("SELECT order_id, cents FROM payments").fetchall() == [("comma", 1999)]
