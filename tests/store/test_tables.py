import re

import pytest

from turnout.store import tables
from turnout.store.sqlite import Sqlite


class Explaining(Sqlite):
    """Keeps SQLite's plan for the latest query."""

    def rows(self, sql, values=()):
        if sql.lstrip().startswith("SELECT"):
            self.plan = [step["detail"] for step in super().rows(f"EXPLAIN QUERY PLAN {sql}", values)]
        return super().rows(sql, values)


@pytest.fixture(scope="module")
def explaining(tmp_path_factory):
    db = Explaining(tmp_path_factory.mktemp("tables") / "turnout.sqlite")
    yield db
    db.close()


QUERIES = [
    ("runs_by_workflow", lambda db: tables.runs.newest(db, "key", "run", 1, statuses=["completed"], unpruned=True)),
    ("runs_by_workflow", lambda db: tables.runs.search(db, "key", tables.runs.RunFilter(before=0), 1)),
    ("runs_unrouted", lambda db: tables.runs.search(db, "key", tables.runs.RunFilter(unrouted=True), 1)),
    ("runs_unfinished", lambda db: tables.runs.unfinished(db, "key")),
    ("runs_unfinished", tables.runs.oldest_queued_at),
    ("runs_going", lambda db: tables.runs.active_ids_of_schedule(db, "key", "daily")),
    ("runs_to_finalize", lambda db: tables.runs.unfinalized(db, "run")),
    ("runs_to_review", lambda db: tables.runs.unreviewed(db, "key", 1)),
    ("questions_by_deadline", lambda db: tables.runs.due(db, 0)),
    ("questions_open", lambda db: tables.questions.open_ids(db, "run")),
]


@pytest.mark.parametrize(("index", "query"), QUERIES)
def test_a_frequent_query_searches_its_index(explaining, index, query):
    query(explaining)
    assert any(step.startswith("SEARCH") and f"INDEX {index} " in step for step in explaining.plan), explaining.plan


def test_due_runs_are_read_from_an_index_that_holds_no_others(explaining):
    tables.runs.due(explaining, 0)
    # It also goes through the rows that it has found there, to number each batch's retries.
    of_tables = [step for step in explaining.plan if re.match(r"SCAN (?!active$|\(subquery|SUBQUERY)", step)]
    assert of_tables == ["SCAN runs USING INDEX runs_due"]
